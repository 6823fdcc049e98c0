import { greet } from '~/greet';
import { shout } from './lib/shout.js';

console.log(greet('skua'), shout('again'));
