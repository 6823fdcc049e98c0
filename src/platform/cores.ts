/** Finds how many cores this process may use, in a container too. */
import { availableParallelism } from 'node:os';
import { posix } from 'node:path';
import { existsSync, readFileSync } from './builtins.js';

function read(path: string): string {
  try {
    // Most of these files are missing, and an exception costs more than the question.
    return existsSync(path) ? readFileSync(path, 'utf8') : '';
  } catch {
    return '';
  }
}

function quotaAt(folder: string, version: 1 | 2): number {
  const text =
    version === 2
      ? read(`${folder}/cpu.max`)
      : read(`${folder}/cpu.cfs_quota_us`) + read(`${folder}/cpu.cfs_period_us`);
  const [quota, period] = text.split(/\s+/).map(Number);
  return quota > 0 && period > 0 ? quota / period : Infinity;
}

/** The CPUs that this process's control groups allow, or `Infinity`. The tightest of a group and its ancestors holds. */
export function cpuQuota(root = ''): number {
  let quota = Infinity;
  for (const [, controllers, path] of read(`${root}/proc/self/cgroup`).matchAll(/^\d+:([^:\n]*):(\/.*)$/gm)) {
    const version = controllers === '' ? 2 : 1;
    if (version === 1 && !controllers.split(',').includes('cpu')) continue;
    // A container sees its own group at the mount point, whatever path it is told, so the walk goes all the way up.
    for (let folder = path; ; folder = posix.dirname(folder)) {
      for (const mount of version === 1 ? [controllers, 'cpu'] : ['']) {
        quota = Math.min(quota, quotaAt(posix.join(root, '/sys/fs/cgroup', mount, folder), version));
      }
      if (folder === '/') break;
    }
  }
  return quota;
}

/** Node 20's `availableParallelism` knows of CPU affinity but not of a container's quota. */
export function usableCores(root = ''): number {
  return Math.max(1, Math.min(availableParallelism(), Math.ceil(cpuQuota(root))));
}
