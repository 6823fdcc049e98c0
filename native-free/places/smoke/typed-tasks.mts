enum Heading {
  North = 'north',
}

export const heading = (): Heading => Heading.North;
