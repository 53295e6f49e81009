package train

// Restore is Resume without the file, which would slow a fuzzer down.
var Restore = (*Trainer).restore
