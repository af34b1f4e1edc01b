// What the stand-in compiler leaves in a module for each kernel, and the stand-in driver calls.
#pragma once

#include <stddef.h>

struct StandInLaunch {
    unsigned grid[3], block[3];
    const char* parameters;
    char* shared;
};

struct StandInKernel {
    size_t parameter_bytes;
    void (*run)(const StandInLaunch&);
};
