/** Formats the numbers and times that the page shows. */
import { formatSpan } from '../../text.js';

const COMPACT = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23' });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });

export { formatSpan };
export const formatExact = (count: number): string => count.toLocaleString('en-US');
export const formatCompact = (value: number): string => COMPACT.format(value).replace('K', 'k');
export const formatPercent = (share: number): string => `${Math.round(share * 100)}%`;
export const formatTime = (at: number): string => TIME.format(at);
export const formatClock = (at: number): string => CLOCK.format(at);

export function formatRelative(at: number): string {
  const ahead = at - Date.now();
  if (Math.abs(ahead) < 1000) return 'now';
  return ahead > 0 ? `in ${formatSpan(ahead)}` : `${formatSpan(-ahead)} ago`;
}
