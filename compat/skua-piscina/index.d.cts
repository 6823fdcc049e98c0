import Piscina = require('skua/piscina');

export = Piscina;
