/** `npm run pack:piscina`: writes the tarball of skua-piscina into the repository's root. */
import { REPOSITORY } from '../../project.js';
import { packCompanion } from './companion.js';

console.log(await packCompanion(REPOSITORY));
