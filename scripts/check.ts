/** The part of `npm run lint` that Biome and `tsc` cannot do. */
import { docProblems } from './check-docs.js';
import { importProblems } from './check-imports.js';

const problems = [...importProblems(), ...docProblems()];
for (const problem of problems) console.error(problem);
process.exitCode = problems.length === 0 ? 0 : 1;
