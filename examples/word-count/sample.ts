const SYLLABLES = ['ka', 'lo', 'mi', 'ren', 'sú', 'ta', 've', 'no', 'ø', 'shi', 'bar', 'du'];
const VOCABULARY = 2000;

function wordOfRank(rank: number): string {
  return [...rank.toString(SYLLABLES.length)].map((digit) => SYLLABLES[Number.parseInt(digit, 36)]).join('');
}

/** Made-up text in which, as in a real language, a few words are common and most are rare. */
export function samplePassage(words: number): string {
  const vocabulary = Array.from({ length: VOCABULARY }, (_, rank) => wordOfRank(rank));
  const pick = (): string => vocabulary[Math.floor(VOCABULARY ** Math.random())];
  return Array.from({ length: words }, (_, index) => pick() + (index % 12 === 11 ? '.\n' : ' ')).join('');
}
