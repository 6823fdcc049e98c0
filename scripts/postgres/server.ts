// A throwaway PostgreSQL for tests and benchmarks, from the binaries that are installed. It has PostgreSQL's default
// settings, fsync included, and listens on loopback only.
import { type ChildProcess, execFile, execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { constants, tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';

const DEBIAN_VERSIONS = '/usr/lib/postgresql';
const READY = 'database system is ready to accept connections';
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const LOG_TAIL = 20_000;

/** The folder with `initdb` and `postgres`: `$PG_BIN`, one on the PATH, or Debian's newest. */
export function findBinaries(): string | undefined {
  const debian = existsSync(DEBIAN_VERSIONS) ? readdirSync(DEBIAN_VERSIONS).sort((a, b) => Number(b) - Number(a)) : [];
  const folders = process.env.PG_BIN
    ? [process.env.PG_BIN]
    : [...(process.env.PATH ?? '').split(delimiter), ...debian.map((version) => join(DEBIAN_VERSIONS, version, 'bin'))];
  return folders.find((folder) => ['initdb', 'postgres'].every((program) => existsSync(join(folder, program))));
}

export class ThrowawayServer {
  readonly url: string;
  /** The end of the server's log. */
  log = '';
  readonly #binaries: string;
  readonly #folder = mkdtempSync(join(tmpdir(), 'skua-postgres-'));
  readonly #password = randomBytes(12).toString('hex');
  readonly #port: number;
  readonly #account = unprivilegedAccount();
  #process: ChildProcess | undefined;
  readonly #onExit = (): void => {
    this.#process?.kill('SIGQUIT');
    rmSync(this.#folder, { recursive: true, force: true, maxRetries: 10 });
  };
  /** A signal would end this process without an `exit` event, and leave the server running. */
  readonly #onSignal = (signal: NodeJS.Signals): void => process.exit(128 + constants.signals[signal]);

  static async create(): Promise<ThrowawayServer> {
    const binaries = findBinaries();
    if (!binaries) {
      throw new Error(
        "PostgreSQL was not found. Install it (apt-get install postgresql, brew install postgresql, or conda-forge's " +
          'postgresql), or set PG_BIN to the folder that holds initdb.',
      );
    }
    const server = new ThrowawayServer(binaries, await freePort());
    try {
      await server.#initialise();
      await server.start();
      return server;
    } catch (error) {
      await server.destroy();
      throw error;
    }
  }

  private constructor(binaries: string, port: number) {
    this.#binaries = binaries;
    this.#port = port;
    this.url = `postgres://skua:${this.#password}@127.0.0.1:${port}/postgres`;
    process.once('exit', this.#onExit);
    for (const signal of SIGNALS) process.once(signal, this.#onSignal);
  }

  /** The id of the process whose children are the server's other processes. */
  get pid(): number | undefined {
    return this.#process?.pid;
  }

  async start(): Promise<void> {
    const settings = ['listen_addresses=127.0.0.1', `port=${this.#port}`, 'unix_socket_directories='];
    const server = spawn(
      join(this.#binaries, 'postgres'),
      ['-D', 'data', ...settings.flatMap((setting) => ['-c', setting])],
      { ...this.#account, cwd: this.#folder, stdio: ['ignore', 'ignore', 'pipe'] },
    );
    this.#process = server;
    this.log = '';
    await new Promise<void>((resolve, reject) => {
      server.stderr.setEncoding('utf8').on('data', (text: string) => {
        this.log = this.log.slice(-LOG_TAIL) + text;
        if (this.log.includes(READY)) resolve();
      });
      server.once('error', reject).once('close', () => reject(new Error(`PostgreSQL did not start:\n${this.log}`)));
    });
  }

  /** Stops at once, with no checkpoint, as in a crash: the next `start` has to recover from the write-ahead log. */
  async crash(): Promise<void> {
    const server = this.#process;
    this.#process = undefined;
    if (server?.kill('SIGQUIT')) await once(server, 'close');
  }

  async destroy(): Promise<void> {
    await this.crash();
    process.off('exit', this.#onExit);
    for (const signal of SIGNALS) process.off(signal, this.#onSignal);
    this.#onExit();
  }

  async #initialise(): Promise<void> {
    const passwordFile = join(this.#folder, 'password');
    writeFileSync(passwordFile, this.#password, { mode: 0o600 });
    if (this.#account)
      for (const path of [this.#folder, passwordFile]) chownSync(path, this.#account.uid, this.#account.gid);
    await promisify(execFile)(
      join(this.#binaries, 'initdb'),
      [
        '-D',
        'data',
        '-U',
        'skua',
        '--pwfile=password',
        '--auth=scram-sha-256',
        '-E',
        'UTF8',
        '--no-locale',
        '--no-sync',
      ],
      { ...this.#account, cwd: this.#folder },
    );
  }
}

/** PostgreSQL and pgbouncer refuse to run as root. */
export function unprivilegedAccount(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' })));
  return { uid, gid };
}

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}
