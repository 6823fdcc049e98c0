/** Draws a source's recent samples as a chart over time. */
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import type { Sample } from '../wire.js';
import { formatClock } from './format.js';
import { Card } from './parts.js';

const HEIGHT = 176;
const LEAST_SPAN_S = 30;
const FONT = '11px Inter, system-ui, sans-serif';

export interface Line {
  label: string;
  field: keyof Sample;
  /** A colour of the style sheet's. */
  colour: 'teal' | 'blue' | 'amber' | 'red';
  filled?: boolean;
}

export interface ChartSpec {
  title: string;
  lines: Line[];
  format(value: number): string;
  logarithmic?: boolean;
}

const colourOf = (name: string): string => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

const Y_LINEAR: uPlot.Scale = { range: (_, _least, most) => [0, Math.max(4, (most ?? 0) * 1.12)] };
const Y_LOGARITHMIC: uPlot.Scale = {
  distr: 3,
  range: (_, least, most) => [10 ** Math.floor(Math.log10(least || 1)), 10 ** (Math.floor(Math.log10(most || 1)) + 1)],
};

function powersOfTen(_plot: uPlot, _axis: number, least: number, most: number): number[] {
  const first = Math.round(Math.log10(least));
  return Array.from({ length: Math.round(Math.log10(most)) - first + 1 }, (_, step) => Number(`1e${first + step}`));
}

function optionsOf({ lines, format, logarithmic }: ChartSpec, onPoint: (index?: number) => void): uPlot.Options {
  const axis = { stroke: () => colourOf('faint'), font: FONT, ticks: { show: false } };
  return {
    width: 0,
    height: HEIGHT,
    padding: [10, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, sync: { key: 'charts' }, points: { size: 6 } },
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? undefined)] },
    scales: {
      x: { time: false, range: (_, first, last) => [Math.min(first, last - LEAST_SPAN_S), last] },
      y: logarithmic ? Y_LOGARITHMIC : Y_LINEAR,
    },
    axes: [
      {
        ...axis,
        size: 28,
        space: 76,
        incrs: [10, 15, 30, 60, 120, 300, 600, 1800, 3600],
        grid: { show: false },
        values: (_, seconds) => seconds.map((second) => formatClock(second * 1000)),
      },
      {
        ...axis,
        size: 58,
        grid: { stroke: () => colourOf('rule'), width: 1 },
        values: (_, values) => values.map(format),
        ...(logarithmic && { splits: powersOfTen, filter: (_: uPlot, values: number[]) => values }),
      },
    ],
    series: [
      {},
      ...lines.map(
        ({ colour, filled }): uPlot.Series => ({
          stroke: () => colourOf(colour),
          fill: filled ? () => `${colourOf(colour)}22` : undefined,
          width: 1.75,
          // A quiet source has single readings between gaps, and no line shows those.
          points: { show: false, size: 4, fill: () => colourOf(colour), filter: lonePoints },
        }),
      ),
    ],
  };
}

function lonePoints({ data }: uPlot, series: number): number[] {
  const has = (index: number): boolean => typeof data[series][index] === 'number';
  return [...data[0].keys()].filter((index) => has(index) && !has(index - 1) && !has(index + 1));
}

/** The legend has the newest figures, or those under the pointer. */
export function Chart({ spec, samples }: { spec: ChartSpec; samples: Sample[] }): VNode {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const [pointed, setPointed] = useState<number | undefined>(undefined);

  useEffect(() => {
    const element = holder.current as HTMLDivElement;
    const made = new uPlot(optionsOf(spec, setPointed), [[], ...spec.lines.map(() => [])], element);
    plot.current = made;
    const resizing = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizing.observe(element);
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, [spec]);

  useEffect(() => {
    const values = spec.lines.map(({ field }) => samples.map((sample) => sample[field]));
    plot.current?.setData([samples.map(({ at }) => at / 1000), ...values]);
  }, [spec, samples]);

  const shown = samples.at(pointed ?? -1);
  const legend = (
    <ul class="legend">
      {spec.lines.map(({ label, field, colour }) => (
        <li key={label} class={colour}>
          {label} <b>{typeof shown?.[field] === 'number' ? spec.format(shown[field]) : '–'}</b>
        </li>
      ))}
    </ul>
  );
  return (
    <Card title={spec.title} aside={legend}>
      <div class="chart" ref={holder} role="img" aria-label={`${spec.title} over the last minutes`} />
    </Card>
  );
}
