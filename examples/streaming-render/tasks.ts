import { createElement as h, type ReactNode, Suspense, use } from 'react';
import { renderToReadableStream } from 'react-dom/server';
import type { AnyTasks, TaskContext } from 'skua';

/** What the main thread offers. It holds the connections, so no worker needs its own. */
export type Host = { reviewsOf(product: string): Promise<string[]> };

function Reviews({ reviews }: { reviews: Promise<string[]> }): ReactNode {
  return h('ul', null, ...use(reviews).map((review) => h('li', null, review)));
}

/** Streams a product's page: the shell at once, and the reviews when the host has found them. */
export function renderPage(product: string, ctx: TaskContext<AnyTasks, Host>): Promise<ReadableStream<Uint8Array>> {
  const reviews = h(Reviews, { reviews: ctx.host.reviewsOf(product) });
  const main = h('main', null, h('h1', null, product), h(Suspense, { fallback: 'Loading the reviews' }, reviews));
  return renderToReadableStream(h('html', { lang: 'en' }, h('body', null, main)), { signal: ctx.signal });
}
