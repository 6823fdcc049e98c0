import Piscina = require('piscina');

export = (length: number) => Piscina.move(new Uint8Array(length).fill(Piscina.workerData));
