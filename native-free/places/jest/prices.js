const { rateOf } = require('./rates.js');

exports.convert = ({ amount, currency }) => amount * rateOf(currency);

exports.neverCalled = () => 0;
