/** Types the ES module entry of the package that stands in for piscina. */
export * from '../../../dist/piscina.cjs';
export { Piscina as default } from '../../../dist/piscina.cjs';
