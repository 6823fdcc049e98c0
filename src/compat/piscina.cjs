// As with piscina, `require` gives the class itself. Every other export is one of its static members.
module.exports = require('../../dist/piscina.cjs').Piscina;
