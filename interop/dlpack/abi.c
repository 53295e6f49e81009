//go:build cgo

#include <stdlib.h>
#include "_cgo_export.h"

#define DEFINE(form)                                                              \
	static void free_##form(gradtape_##form *m) {                             \
		if (m->context) gradtapeRelease(m->context);                      \
		free(m);                                                          \
	}                                                                         \
	gradtape_##form *gradtape_new_##form(uint64_t room, uintptr_t context) {  \
		gradtape_##form *m = calloc(1, sizeof *m + room);                 \
		if (m) m->context = context, m->deleter = free_##form;            \
		return m;                                                         \
	}                                                                         \
	void gradtape_delete_##form(gradtape_##form *m) {                         \
		if (m && m->deleter) m->deleter(m);                               \
	}

DEFINE(legacy)
DEFINE(versioned)
