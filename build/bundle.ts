import { readFile, rm } from 'node:fs/promises';
import { build, type Plugin } from 'esbuild';
import { parse } from 'yaml';

/** KubeConfig imports the whole generated API client, which it does not need to read credentials. */
const withoutGeneratedClient: Plugin = {
  name: 'without-generated-client',
  setup(bundler) {
    bundler.onLoad({ filter: /client-node[\\/]dist[\\/]gen[\\/]index\.js$/ }, () => ({
      contents: 'export let createConfiguration, ServerConfiguration;',
    }));
  },
};

const yamlAsJson: Plugin = {
  name: 'yaml-as-json',
  setup(bundler) {
    bundler.onLoad({ filter: /\.yaml$/ }, async ({ path }) => ({
      contents: JSON.stringify(parse(await readFile(path, 'utf8'))),
      loader: 'json',
    }));
  },
};

/** One chunk for each command, so that a process loads only what it runs. */
export async function bundle(): Promise<void> {
  await rm('dist', { recursive: true, force: true });
  await build({
    entryPoints: ['cli/main.ts'],
    outdir: 'dist',
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    minifySyntax: true,
    minifyWhitespace: true,
    // Bundled CommonJS libraries require Node's own modules.
    banner: {
      js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
    },
    plugins: [withoutGeneratedClient, yamlAsJson],
    logLevel: 'warning',
  });
}
