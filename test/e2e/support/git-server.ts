// Repositories served over HTTP from this machine. Those named private* need a password.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { createGunzip } from 'node:zlib';

export const GIT_LOGIN = { username: 'reader', password: 'git-s3cret/$(HOME)' };

export async function startGitServer(folder: string, host: string) {
  const stalls = new Map<string, () => void>();
  const login = `Basic ${btoa(`${GIT_LOGIN.username}:${GIT_LOGIN.password}`)}`;
  const server = createServer((request, response) => {
    const [, name = ''] = /^\/([\w-]+)\//.exec(request.url ?? '') ?? [];
    if (name.startsWith('private') && request.headers.authorization !== login) {
      return void response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
    }
    const isListing = request.method === 'GET';
    const options = ['--stateless-rpc', ...(isListing ? ['--advertise-refs'] : [])];
    const git = spawn('git', ['upload-pack', ...options, '--', join(folder, name)], {
      env: { PATH: process.env.PATH, GIT_PROTOCOL: String(request.headers['git-protocol']) },
    });
    git.stdin.on('error', () => {});
    (request.headers['content-encoding'] === 'gzip' ? request.pipe(createGunzip()) : request).pipe(git.stdin);
    const chunks: Buffer[] = [];
    git.stdout.on('data', (chunk) => chunks.push(chunk));
    git.on('close', (code) => {
      const body = Buffer.concat(chunks);
      const type = `application/x-git-upload-pack-${isListing ? 'advertisement' : 'result'}`;
      response.writeHead(code === 0 ? 200 : 404, { 'content-type': type });
      const stalled = body.includes('packfile\n') && stalls.get(name);
      if (!stalled) return void response.end(body);
      stalls.delete(name);
      response.write(body.subarray(0, body.length / 2), stalled);
    });
  }).listen(0, host);
  await once(server, 'listening');

  const git = (name: string, ...args: string[]) =>
    execFileSync('git', [
      '-C',
      join(folder, name),
      '-c',
      'user.name=test',
      '-c',
      'user.email=test@example.com',
      ...args,
    ])
      .toString()
      .trim();
  return {
    git,
    url: (name: string) => `http://${host}:${(server.address() as AddressInfo).port}/${name}`,
    /** Creates the repository if need be. Returns the commit. */
    commit(name: string, files: Record<string, string>): string {
      for (const [path, text] of Object.entries(files)) {
        mkdirSync(dirname(join(folder, name, path)), { recursive: true });
        writeFileSync(join(folder, name, path), text);
      }
      git(name, '-c', 'init.defaultBranch=main', 'init', '-q');
      git(name, 'add', '.');
      git(name, 'commit', '-qm', 'Change');
      return git(name, 'rev-parse', 'HEAD');
    },
    /** The next download of this repository stops halfway. Resolves when it has. */
    stall: (name: string) => new Promise<void>((resolve) => stalls.set(name, resolve)),
    stop() {
      server.closeAllConnections();
      server.close();
    },
  };
}
