import { column, designTypes } from './metadata';

export class Product {
  @column price: number = 0;
}

/** Only TypeScript's own compiler records the type of a field. */
export function typeOfPrice(): string | undefined {
  return designTypes.get('price');
}
