// The service worker. It shows the pushes that arrive, and opens the query of one that is tapped.

/** @typedef {{title: string, body: string, key: string, urgent: boolean}} Payload */
/** @typedef {{waitUntil: (work: Promise<unknown>) => void, data: {json: () => Payload}, notification: Notification}} WorkerEvent */
/** @typedef {{url: string, focus: () => Promise<unknown>, postMessage: (key: string) => void}} Tab */

/**
 * The part of a worker's scope that is used here. The page's own types have none of it.
 * @type {{registration: ServiceWorkerRegistration, addEventListener: (type: string, listener: (event: WorkerEvent) => void) => void, clients: {matchAll: (options: object) => Promise<Tab[]>, openWindow: (url: string) => Promise<unknown>}}}
 */
const worker = Object(self);

worker.addEventListener("push", (event) => {
  const { title, body, key, urgent } = event.data.json();
  const options = { body, tag: key, icon: "icon-192.png", renotify: true, requireInteraction: urgent };
  // It does not take turns with the tabs, since a phone may have suspended the one whose turn it is.
  event.waitUntil(worker.registration.showNotification(title, options));
});

worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(openQuery(event.notification.tag));
});

/** @param {string} key */
async function openQuery(key) {
  const { scope } = worker.registration;
  const tabs = await worker.clients.matchAll({ type: "window", includeUncontrolled: true });
  const tab = tabs.find(({ url }) => url.split("#")[0] === scope);
  tab?.postMessage(key);
  await (tab ? tab.focus() : worker.clients.openWindow(`${scope}#${encodeURI(key)}`));
}
