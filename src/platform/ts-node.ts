/** Carries ts-node to a worker. A thread inherits `-r ts-node/register`, but not what the `ts-node` command registers. */
import { createRequire } from 'node:module';
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';

const SETTINGS = 'skua.tsNode';

interface Service {
  configFilePath?: string;
  options: { transpileOnly?: boolean; compilerOptions?: object };
}

interface Settings {
  project: string | undefined;
  transpileOnly: boolean | undefined;
  compilerOptions: object | undefined;
}

function registeredService(): Service | undefined {
  return Reflect.get(process, Symbol.for('ts-node.register.instance'));
}

/** Tells the next thread that this one starts how ts-node is set up here, if it is. */
export function shareTsNode(): void {
  const service = registeredService();
  if (service === undefined) return;
  const { transpileOnly, compilerOptions } = service.options;
  setEnvironmentData(SETTINGS, { project: service.configFilePath, transpileOnly, compilerOptions } satisfies Settings);
}

/** Says whether the program runs under ts-node, and if so makes sure that this thread does. */
export function registerTsNode(module: URL): boolean {
  if (registeredService() !== undefined) return true;
  const settings = getEnvironmentData(SETTINGS) as Settings | undefined;
  if (settings === undefined) return false;
  const load = createRequire(module);
  let path: string;
  try {
    path = load.resolve('ts-node');
  } catch {
    // The command was installed outside the project.
    return false;
  }
  load(path).register(settings);
  return true;
}
