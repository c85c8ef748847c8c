// Preloaded into a Python process, to count what it asks of glibc's allocator.
#include <stddef.h>

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* old, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

size_t allocated[2];  // calls, and bytes

static void* counted(void* memory, size_t size) {
    allocated[0] += 1;
    allocated[1] += size;
    return memory;
}

void* malloc(size_t size) { return counted(__libc_malloc(size), size); }
void* calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size), count * size); }
void* realloc(void* old, size_t size) { return counted(__libc_realloc(old, size), size); }
void* aligned_alloc(size_t alignment, size_t size) {
    return counted(__libc_memalign(alignment, size), size);
}
