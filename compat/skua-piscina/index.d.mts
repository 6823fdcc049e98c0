export * from 'skua/piscina';
export { default } from 'skua/piscina';
