// What the stand-in tells a kernel about the thread that it is running as.

#pragma once

struct Thread {
    unsigned index, block;
    void (*barrier)();
    void (*touch)(const void* address, bool writes);
};
