// Dispatches the load events of a decrypted page. unlock/document.js queues this script after the page's own.

document.dispatchEvent(new Event("DOMContentLoaded", { bubbles: true }));
Object.defineProperty(document, "readyState", { value: "complete" });
document.dispatchEvent(new Event("readystatechange"));
dispatchEvent(new Event("load"));
dispatchEvent(new PageTransitionEvent("pageshow"));
