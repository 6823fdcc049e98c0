// A throwaway pgbouncer in front of a database, for tests. It listens on loopback only.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import pg from 'pg';
import { freePort, unprivilegedAccount } from './server.js';

export interface PoolerOptions {
  mode: 'session' | 'transaction';
  /** How many connections to the server it has for all of its clients. */
  serverConnections: number;
}

export interface Pooler {
  url: string;
  stop(): Promise<void>;
}

const READY = 'process up';
const REMEDY = 'Install it (apt-get install pgbouncer, or brew install pgbouncer), and put it on the PATH.';

export async function startPgbouncer(url: string, { mode, serverConnections }: PoolerOptions): Promise<Pooler> {
  const { host, port, database, user = '', password } = new pg.Client(url);
  const secret = password || 'unused';
  const listenPort = await freePort();
  const folder = mkdtempSync(join(tmpdir(), 'skua-pgbouncer-'));
  const account = unprivilegedAccount();
  if (account) chownSync(folder, account.uid, account.gid);
  writeFileSync(join(folder, 'users'), `"${user}" "${secret}"\n`);
  const settings = [
    '[databases]',
    `${database} = host=${host} port=${port}`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${listenPort}`,
    'unix_socket_dir =',
    'auth_type = scram-sha-256',
    'auth_file = users',
    `pool_mode = ${mode}`,
    `default_pool_size = ${serverConnections}`,
  ];
  writeFileSync(join(folder, 'pgbouncer.ini'), settings.join('\n'));

  // Debian puts the program in a folder that is not on an ordinary user's PATH.
  const env = { PATH: `${process.env.PATH}${delimiter}/usr/sbin` };
  const child = spawn('pgbouncer', ['pgbouncer.ini'], { ...account, env, cwd: folder, stdio: 'pipe' });
  function kill(): void {
    child.kill('SIGKILL');
    rmSync(folder, { recursive: true, force: true });
  }
  process.once('exit', kill);
  await new Promise<void>((resolve, reject) => {
    let log = '';
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      if (!log.includes(READY)) log += text;
      if (log.includes(READY)) resolve();
    });
    child.once('error', (cause) => reject(new Error(`pgbouncer could not be run. ${REMEDY}`, { cause })));
    child.once('close', () => reject(new Error(`pgbouncer did not start:\n${log}`)));
  });

  return {
    url: `postgres://${encodeURIComponent(user)}:${encodeURIComponent(secret)}@127.0.0.1:${listenPort}/${database}`,
    async stop() {
      process.off('exit', kill);
      kill();
      await once(child, 'close');
    },
  };
}
