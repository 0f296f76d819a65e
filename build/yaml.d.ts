/** The bundler turns an imported YAML file into its value. */
declare module '*.yaml' {
  const value: unknown;
  export default value;
}
