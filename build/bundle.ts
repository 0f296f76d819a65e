import { readFile, rm } from 'node:fs/promises';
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

/** An ES import of one of Node's modules loads every lazy part of it, such as Web Crypto or a WebSocket client. */
const requiredBuiltins: Plugin = {
  name: 'required-builtins',
  setup(bundler) {
    bundler.onResolve({ filter: /^node:/ }, ({ path, kind }) =>
      kind === 'import-statement' ? { path, namespace: 'builtin' } : undefined,
    );
    bundler.onLoad({ filter: /^/, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = require('${path}');`,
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
    plugins: [withoutUnused, requiredBuiltins, yamlAsJson],
    logLevel: 'warning',
  });
}
