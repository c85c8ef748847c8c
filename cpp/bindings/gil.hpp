#pragma once

#include <Python.h>
#include <unistd.h>

#include <exception>

namespace neuralbandit {

// Does `work` with the GIL released. `lock` is the one that the caller holds by the end of it.
//
// Before 3.14, Python ends a daemon thread that asks for the GIL at exit by unwinding its stack.
// That aborts the process in gil_scoped_release's destructor, and is unsafe anywhere else. So the
// thread stays here instead, as in later Pythons, and leaves the lock to those who clean up.
template <typename Lock, typename Work>
void with_gil_released(Lock& lock, const Work& work) {
    PyThreadState* thread = PyEval_SaveThread();
    std::exception_ptr failure;
    try {
        work();
    } catch (...) {
        failure = std::current_exception();
    }
    try {
        PyEval_RestoreThread(thread);
    } catch (...) {
        if (lock) lock.unlock();
        for (;;) pause();
    }
    if (failure) std::rethrow_exception(failure);
}

}  // namespace neuralbandit
