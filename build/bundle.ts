import { readFile, rm, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { parse } from 'yaml';

/** Parts of libraries that we never call, and that would otherwise be half of what a server loads. */
const UNUSED = [
  // KubeConfig's generated API client, and its support for fetch.
  '@kubernetes/client-node/dist/gen/index.js',
  'node-fetch/',
  // fastify's schema compilers, and its injection of requests for tests.
  '@fastify/ajv-compiler/',
  '@fastify/fast-json-stringify-compiler/',
  'light-my-request/',
  'prom-client/lib/(cluster|defaultMetrics|pushgateway|summary).js',
];

const withoutUnused: Plugin = {
  name: 'without-unused',
  setup(bundler) {
    const filter = new RegExp(`node_modules/(${UNUSED.join('|')})`);
    // The names that KubeConfig imports must exist.
    bundler.onLoad({ filter }, () => ({ contents: 'export let createConfiguration, ServerConfiguration, Headers;' }));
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

/**
 * Each `import()` becomes a file of its own, so that a process loads only what it runs. Such files share no module:
 * only values pass between them, and never a class for `instanceof`.
 */
function splitAtImports(entries: Map<string, string>): Plugin {
  return {
    name: 'split-at-imports',
    setup(bundler) {
      bundler.onResolve({ filter: /^/ }, ({ path, kind, importer, resolveDir }) => {
        if (kind !== 'dynamic-import' || importer.includes('node_modules')) return undefined;
        const entry = path.startsWith('.') ? `./${relative('.', join(resolveDir, path))}` : path;
        const name = entry.replace(/^\.\/|\.ts$/g, '').replaceAll('/', '-');
        entries.set(name, entry);
        return { path: `./${name}.js`, external: true };
      });
    },
  };
}

/** CommonJS, because Node's loader of ES modules is slower to start. */
export async function bundle(): Promise<void> {
  await rm('dist', { recursive: true, force: true });
  const entries = new Map([['main', './cli/main.ts']]);
  // The loop reaches the entries that a build adds.
  for (const [name, entry] of entries) {
    await build({
      entryPoints: [entry],
      outfile: `dist/${name}.js`,
      bundle: true,
      format: 'cjs',
      platform: 'node',
      target: 'node20.19',
      supported: { 'dynamic-import': false },
      define: { 'import.meta.dirname': '__dirname' },
      minifySyntax: true,
      minifyWhitespace: true,
      plugins: [splitAtImports(entries), withoutUnused, yamlAsJson],
      logLevel: 'warning',
    });
  }
  await writeFile('dist/package.json', JSON.stringify({ type: 'commonjs' }));
}
