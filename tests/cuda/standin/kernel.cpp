// One kernel, INSTANCE, for the stand-in to run.

#include "thread.h"

namespace {  // ASan guards only the shared memory that has internal linkage

#include "source.h"

template <int CAPACITY>
Launch<CAPACITY> argument_of(void (*)(const Launch<CAPACITY>&));
using Argument = decltype(argument_of(INSTANCE));

}  // namespace

extern "C" const unsigned long argument_size = sizeof(Argument);

extern "C" void run_thread(const void* argument, const Thread* given) {
    become(given);
    INSTANCE(*static_cast<const Argument*>(argument));
}
