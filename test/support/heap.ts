/**
 * Makes glibc fill all freed memory with 0x10. The addon's fault in a burst reads a flag from freed memory, and this is
 * the value that makes it close the socket, so a rare drop becomes a certain one.
 */
export const POISONED_HEAP = { MALLOC_PERTURB_: '16', GLIBC_TUNABLES: 'glibc.malloc.tcache_count=0' };
