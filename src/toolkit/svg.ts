/** Draws charts as SVG documents that suit both a light and a dark page. */
import { formatNumber } from './figures.js';

export const CHART_WIDTH = 800;
export const MARGIN = 24;
/** Where the space below the title and subtitle begins. */
export const CONTENT_TOP = 84;

/** Each keeps a contrast of 3:1 against both the light and the dark background. */
export const COLORS = {
  blue: '#2f81f7',
  orange: '#d9730d',
  green: '#2da44e',
  purple: '#a371f7',
  pink: '#db61a2',
  red: '#e5534b',
  grey: '#848d97',
};

// The chart paints its own background, so it stays legible when a page's theme differs from the system's.
const STYLE = `text{font:13px -apple-system,"Segoe UI",Helvetica,Arial,sans-serif;fill:#1f2328}
.card{fill:#fff;stroke:#d1d9e0}.grid{stroke:#d1d9e0}.muted{fill:#59636e}
.title{font-size:18px}.title,.strong{font-weight:600}
@media (prefers-color-scheme:dark){text{fill:#f0f6fc}.card{fill:#0d1117;stroke:#3d444d}.grid{stroke:#3d444d}.muted{fill:#9198a1}}`;

export interface Heading {
  title: string;
  subtitle: string;
}

function escapeXml(content: string): string {
  return content.replace(/[\p{Cc}\ufffe\uffff]/gu, ' ').replace(/[&<>"]/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

/** An SVG element. Its attributes and its content stay text. */
export function element(name: string, attributes: Record<string, string | number>, content = ''): string {
  const written = Object.entries(attributes).map(
    ([key, value]) => ` ${key}="${typeof value === 'number' ? Number(value.toFixed(1)) : escapeXml(value)}"`,
  );
  return `<${name}${written.join('')}>${escapeXml(content)}</${name}>`;
}

export function text(x: number, y: number, content: string, style = '', anchor = 'start'): string {
  return element('text', { x, y, class: style, 'text-anchor': anchor }, content);
}

/** A whole SVG document around `shapes`. */
export function chart({ title, subtitle }: Heading, height: number, shapes: string[]): string {
  const size = `width="${CHART_WIDTH}" height="${height}" viewBox="0 0 ${CHART_WIDTH} ${height}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} role="img">`,
    element('title', {}, `${title}. ${subtitle}`),
    `<style>${STYLE}</style>`,
    element('rect', { class: 'card', x: 0.5, y: 0.5, width: CHART_WIDTH - 1, height: height - 1, rx: 8 }),
    text(MARGIN, 36, title, 'title'),
    text(MARGIN, 58, subtitle, 'muted'),
    ...shapes,
    '</svg>\n',
  ].join('\n');
}

export interface Line {
  name: string;
  color: string;
  dashed?: boolean;
  /** One for each of the chart's `steps`. */
  values: number[];
}

export interface LineChart extends Heading {
  /** The labels along the horizontal axis, which are evenly spaced. */
  steps: string[];
  stepsTitle: string;
  /** Follows each figure on the vertical axis. */
  unit: string;
  lines: Line[];
}

/** Round figures from 0 to just past `max`. */
function ticksUpTo(max: number): number[] {
  const magnitude = 10 ** Math.floor(Math.log10(max / 5));
  const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude * 5 >= max) ?? 10);
  return Array.from({ length: Math.ceil(max / step) + 1 }, (_, index) => index * step);
}

export function lineChart({ steps, stepsTitle, unit, lines, ...heading }: LineChart): string {
  const [left, right, top, bottom] = [MARGIN + 48, CHART_WIDTH - 190, CONTENT_TOP, 340];
  const ticks = ticksUpTo(Math.max(...lines.flatMap((line) => line.values)) || 1);
  const x = (step: number): number => left + ((right - left) * (step + 0.5)) / steps.length;
  const y = (value: number): number => bottom - ((bottom - top) * value) / ticks[ticks.length - 1];

  const axes = [
    ...ticks.flatMap((tick) => [
      element('line', { class: 'grid', x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      text(left - 8, y(tick) + 4, `${formatNumber(tick)}${unit}`, 'muted', 'end'),
    ]),
    ...steps.map((label, step) => text(x(step), bottom + 20, label, 'muted', 'middle')),
    text((left + right) / 2, bottom + 42, stepsTitle, 'muted', 'middle'),
  ];
  const drawn = lines.map(({ name, color, dashed, values }, index) => {
    const stroke = { fill: 'none', stroke: color, 'stroke-width': 2.5, 'stroke-dasharray': dashed ? '5 4' : 'none' };
    const points = values.map((value, step) => `${x(step).toFixed(1)},${y(value).toFixed(1)}`).join(' ');
    const legendY = top + 6 + index * 24;
    return [
      element('polyline', { points, ...stroke }),
      ...(dashed
        ? []
        : values.map((value, step) => element('circle', { cx: x(step), cy: y(value), r: 4, fill: color }))),
      element('line', { x1: right + 20, x2: right + 44, y1: legendY, y2: legendY, ...stroke }),
      text(right + 52, legendY + 4, name),
    ];
  });
  // The first line is the subject, so it is drawn last, on top.
  return chart(heading, bottom + 62, [...axes, ...drawn.reverse().flat()]);
}
