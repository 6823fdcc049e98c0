import { setTimeout as sleep } from 'node:timers/promises';

const takeAbout = (ms) => sleep(ms * (0.5 + 2 * Math.random() ** 4));

export const resizeImage = () => takeAbout(24);
export const indexProduct = () => takeAbout(6);
export const renderInvoice = () => takeAbout(60);
export const packItem = (item) => takeAbout(15).then(() => `box of ${item}`);
export const chargeCard = ({ total }) => takeAbout(40).then(() => ({ charged: total }));
export const refundCard = () => takeAbout(40);

export async function sendEmail({ to }) {
  await takeAbout(12);
  if (to.endsWith('.invalid')) throw new Error(`550 no such domain: ${to}`);
}
