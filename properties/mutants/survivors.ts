/** Mechanical faults that no check catches, by id, each with the reason why it breaks no promise. */
export const HARMLESS: Record<string, string> = {};
