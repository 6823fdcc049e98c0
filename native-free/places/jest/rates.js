exports.rateOf = () => {
  throw new Error('The real rates are out of reach in a test.');
};
