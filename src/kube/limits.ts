// An API server accepts no object above 3 MiB, and Kubernetes supports 150,000 pods in a cluster.
export const MAX_REPLY_MIB = 32;
export const MAX_WATCH_EVENT_MIB = 16;
export const MAX_OBJECTS_OF_A_KIND = 1_000_000;

export const PAGE_SIZE = 250;
/** A page is parsed in one go, which holds up everything else. Short ones are worth their round trips if those are quick. */
export const SHORT_PAGE_SIZE = 50;
export const QUICK_PAGE_MS = 50;
/** A page of this many objects of the largest size is still within the limit on a reply. */
export const SMALL_PAGE_SIZE = 8;
