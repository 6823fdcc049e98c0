import { CHART_WIDTH, CONTENT_TOP, chart, element, type Heading, MARGIN, text } from '../../src/toolkit/svg.js';

export interface Bar {
  name: string;
  /** Laid end to end. */
  segments: { value: number; color: string }[];
  /** Written after the bar. */
  label: string;
  strong?: boolean;
}

/** Bars on one linear scale from zero. */
export interface Panel {
  title: string;
  bars: Bar[];
}

const ROW = 24;
const BAR_HEIGHT = 16;
const PANEL_GAP = 14;
const BARS_LEFT = MARGIN + 130;
const LABEL_GAP = 8;
const CHARACTER_WIDTH = 7;

const lengthOf = (bar: Bar): number => bar.segments.reduce((sum, { value }) => sum + value, 0);

function drawBar(bar: Bar, top: number, scale: number): string[] {
  const style = bar.strong ? 'strong' : '';
  let x = BARS_LEFT;
  const rectangles = bar.segments
    .filter(({ value }) => value > 0)
    .map(({ value, color }) => {
      const width = Math.max(1, value * scale);
      x += width;
      return element('rect', { x: x - width, y: top, width, height: BAR_HEIGHT, fill: color });
    });
  return [
    text(BARS_LEFT - 10, top + 13, bar.name, style, 'end'),
    ...rectangles,
    text(x + LABEL_GAP, top + 13, bar.label, style),
  ];
}

export function barChart(heading: Heading, panels: Panel[]): string {
  const labelWidth = CHARACTER_WIDTH * Math.max(...panels.flatMap(({ bars }) => bars.map((bar) => bar.label.length)));
  const room = CHART_WIDTH - MARGIN - BARS_LEFT - LABEL_GAP - labelWidth;
  const shapes: string[] = [];
  let top = CONTENT_TOP - 4;
  for (const { title, bars } of panels) {
    if (title) {
      shapes.push(text(MARGIN, top + 13, title, 'strong'));
      top += ROW;
    }
    const scale = room / Math.max(...bars.map(lengthOf));
    shapes.push(...bars.flatMap((bar, row) => drawBar(bar, top + row * ROW, scale)));
    top += bars.length * ROW + PANEL_GAP;
  }
  return chart(heading, top, shapes);
}
