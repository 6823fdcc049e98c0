import Piscina = require('piscina');

const pool = new Piscina<number, Uint8Array>({ filename: require.resolve('./task.cjs'), workerData: 7 });
const installed = require('piscina/package.json').name;
pool.run(3).then((bytes) => console.log(JSON.stringify({ bytes: [...bytes], installed })));
