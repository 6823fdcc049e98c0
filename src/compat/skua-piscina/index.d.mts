export * from '../../../dist/piscina.cjs';
export { Piscina as default } from '../../../dist/piscina.cjs';
