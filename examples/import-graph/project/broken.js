export * from '~/missing';
