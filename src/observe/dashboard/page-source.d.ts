/** A web page's files as text; see `scripts/page-source.ts`. */
declare module 'page:*' {
  const page: { html: string; script: string; style: string; icon: string };
  export default page;
}
