// The layouts of DLPack 1, under names of our own so that a program may include dlpack.h too.
#include <stdint.h>

typedef struct {
	void *data;
	int32_t device_type, device_id;
	int32_t ndim;
	uint8_t code, bits;
	uint16_t lanes;
	int64_t *shape, *strides;
	uint64_t byte_offset;
} gradtape_view;

typedef struct gradtape_legacy {
	gradtape_view view;
	uintptr_t context;
	void (*deleter)(struct gradtape_legacy *);
} gradtape_legacy;

typedef struct gradtape_versioned {
	uint32_t major, minor;
	uintptr_t context;
	void (*deleter)(struct gradtape_versioned *);
	uint64_t flags;
	gradtape_view view;
} gradtape_versioned;

// An exported tensor is one block: the struct, and then room for its shape, its strides and any copy of its elements.
// The deleter frees it, and releases the context unless that is 0.
gradtape_legacy *gradtape_new_legacy(uint64_t room, uintptr_t context);
gradtape_versioned *gradtape_new_versioned(uint64_t room, uintptr_t context);

// These call a tensor's deleter, if it has one.
void gradtape_delete_legacy(gradtape_legacy *);
void gradtape_delete_versioned(gradtape_versioned *);
