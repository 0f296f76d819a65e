// Where etcd, kube-apiserver and kubectl come from.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { type Archive, download, type Report } from './download.ts';

const PROGRAMS = ['etcd', 'kube-apiserver', 'kubectl'];
const CONDA_PACKAGES = ['kubernetes-server=1.34', 'kubernetes-client=1.34', 'etcd'];
/** The rest of micromamba's output is about a prefix that we do not keep. */
const CONDA_PROGRESS = /(Total download|Linking).*/g;

const ENVTEST = 'envtest-v1.34.1';
/** From envtest-releases.yaml in kubernetes-sigs/controller-tools. */
const ENVTEST_SHA512: Record<string, string> = {
  'darwin-amd64':
    'd9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0',
  'darwin-arm64':
    '43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809',
  'linux-amd64':
    'c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd',
  'linux-arm64':
    'bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903',
};

const exec = promisify(execFile);
const missingIn = (folder: string): string[] => PROGRAMS.filter((name) => !existsSync(join(folder, name)));

export function envtestArchive(platform: string = process.platform, arch: string = process.arch): Archive {
  const target = `${platform}-${arch === 'x64' ? 'amd64' : arch}`;
  const sha512 = ENVTEST_SHA512[target];
  if (!sha512) throw new Error(`no control plane is known for ${target}: set KUBEBUILDER_ASSETS to a folder with one`);
  const release = `https://github.com/kubernetes-sigs/controller-tools/releases/download/${ENVTEST}`;
  return { url: `${release}/${ENVTEST}-${target}.tar.gz`, sha512 };
}

/** `fill` returns a folder inside `scratch`. It is renamed into place, so the cache never holds half an install. */
async function install(folder: string, fill: (scratch: string) => Promise<string>): Promise<string> {
  await mkdir(dirname(folder), { recursive: true });
  const scratch = await mkdtemp(`${folder}.partial-`);
  try {
    const filled = await fill(scratch);
    const missing = missingIn(filled);
    if (missing.length > 0) throw new Error(`the download has no ${missing.join(', ')}`);
    await rename(filled, folder).catch((error: unknown) => {
      // Another process may have finished first.
      if (missingIn(folder).length > 0) throw error;
    });
    return folder;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

export interface Search {
  report: Report;
  env?: NodeJS.ProcessEnv;
  archive?: Archive;
  signal?: AbortSignal;
}

/** The folder that holds the three programs, fetched first if need be. */
export async function findBinaries({ report, env = process.env, archive, signal }: Search): Promise<string> {
  if (env.KUBEBUILDER_ASSETS) {
    const missing = missingIn(env.KUBEBUILDER_ASSETS);
    if (missing.length > 0)
      throw new Error(`KUBEBUILDER_ASSETS (${env.KUBEBUILDER_ASSETS}) has no ${missing.join(', ')}`);
    return resolve(env.KUBEBUILDER_ASSETS);
  }

  const cache = resolve(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'marimo-serverless');
  const [fromConda, fromEnvtest] = [join(cache, 'conda-forge-1.34'), join(cache, ENVTEST)];
  const cached = [fromConda, fromEnvtest].find((folder) => missingIn(folder).length === 0);
  if (cached) return cached;

  if (env.PATH?.split(delimiter).some((folder) => existsSync(join(folder, 'micromamba')))) {
    report(`Installing ${CONDA_PACKAGES.join(', ')} from conda-forge into ${fromConda}`);
    return install(fromConda, async (scratch) => {
      const prefix = join(scratch, 'env');
      const args = ['create', '--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
      const running = exec('micromamba', [...args, ...CONDA_PACKAGES], { env, signal });
      running.child.stdout?.on('data', (text: string) => {
        for (const [line] of text.matchAll(CONDA_PROGRESS)) report(`  ${line}`);
      });
      await running;
      // Go programs: they need nothing else from the prefix.
      return join(prefix, 'bin');
    });
  }

  return install(fromEnvtest, async (scratch) => {
    const file = join(scratch, 'envtest.tar.gz');
    await download(archive ?? envtestArchive(), file, report, signal);
    await exec('tar', ['-xzf', file, '-C', scratch], { signal });
    return join(scratch, 'controller-tools', 'envtest');
  });
}
