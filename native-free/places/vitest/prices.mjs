import { rateOf } from './rates.mjs';

export function convert({ amount, currency }) {
  return amount * rateOf(currency);
}

export function neverCalled() {
  return 0;
}
