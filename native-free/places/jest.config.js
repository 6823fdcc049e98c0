module.exports = {
  roots: ['jest', 'smoke'],
  testTimeout: 60_000,
  collectCoverageFrom: ['jest/prices.js'],
  coverageReporters: ['json'],
};
