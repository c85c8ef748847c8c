#pragma once

#include <memory>

namespace neuralbandit {

// Threads that share jobs as short as a few microseconds. Waking a thread takes longer than that,
// so they spin for a moment after each job, and the caller does any part that is not picked up
// in time. For the same reason it keeps working in a forked child, where the threads are gone.
class Workers {
public:
    // `threads` counts the caller, and is capped at the cores that the process may use.
    explicit Workers(int threads);
    ~Workers();
    Workers(const Workers&) = delete;
    Workers& operator=(const Workers&) = delete;

    int count() const { return count_; }

    // Calls job(part) for each part below count(), as a rule on the same thread as the last time.
    // The job must not throw.
    template <typename Job>
    void share(const Job& job) {
        run([](const void* closure, int part) { (*static_cast<const Job*>(closure))(part); }, &job);
    }

private:
    using Call = void (*)(const void* closure, int part);
    class Threads;

    void run(Call call, const void* closure);

    int count_;
    std::unique_ptr<Threads> threads_;  // started by the first shared job
};

}  // namespace neuralbandit
