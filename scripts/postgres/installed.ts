// Exits with 0 if the PostgreSQL tests have a database to use or the binaries to start one.
import { findBinaries } from './server.js';

process.exitCode = process.env.DATABASE_URL || findBinaries() ? 0 : 1;
