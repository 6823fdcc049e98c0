/** Chooses the actors for a scenario of any kind. */
import type { Program } from '../engine/program.js';
import { type PipeScenario, pipeProgram } from './pipe.js';
import { poolProgram } from './pool.js';
import type { Scenario } from './scenario.js';
import { type WindowScenario, windowProgram } from './send-window.js';

export type AnyScenario = Scenario | PipeScenario | WindowScenario;

export function programOf(scenario: AnyScenario): Program {
  if ('records' in scenario) return pipeProgram(scenario);
  return 'messages' in scenario ? windowProgram(scenario) : poolProgram(scenario);
}
