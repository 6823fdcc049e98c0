module.exports = require('skua/piscina');
