#include "neuralbandit/base/workers.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "neuralbandit/base/denormals.hpp"

namespace neuralbandit {

namespace {

// Longer than the gap between the jobs of a running simulation.
constexpr std::chrono::microseconds kSpinTime{200};

int usable_cores() {
#if defined(__linux__)
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
#endif
    return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

// Spins while `waiting()`, for at most kSpinTime. Returns whether the wait is over.
template <typename Condition>
bool spin_while(const Condition& waiting) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (waiting()) {
        if (std::chrono::steady_clock::now() > deadline) return false;
    }
    return true;
}

}  // namespace

class Workers::Threads {
public:
    explicit Threads(int count) : slots_(count) {
        helpers_.reserve(count);
        for (int part = 1; part < count; ++part) {
            try {
                helpers_.emplace_back([this, part] { serve(part); });
            } catch (const std::system_error&) {
                break;  // the system has no more threads; the caller does their parts
            }
        }
    }

    ~Threads() {
        {
            const std::scoped_lock lock(mutex_);
            stopping_ = true;
        }
        wake_.notify_all();
        for (std::thread& thread : helpers_) thread.join();
    }

    Threads(const Threads&) = delete;
    Threads& operator=(const Threads&) = delete;

    bool left_behind_by_fork() const { return getpid() != process_; }

    void run(Call call, const void* closure) {
        call_ = call;
        closure_ = closure;
        const int count = static_cast<int>(slots_.size());
        for (int part = 1; part < count; ++part) slots_[part].state = kPosted;
        // A missed wake-up is harmless, so there is no lock to take here.
        if (sleepers_ > 0 && !left_behind_by_fork()) wake_.notify_all();
        call(closure, 0);
        for (int part = 1; part < count; ++part) take(part);
        for (int part = 1; part < count; ++part) {
            while (!spin_while([&] { return slots_[part].state != kIdle; })) sched_yield();
        }
    }

private:
    enum State : std::uint8_t { kIdle, kPosted, kTaken };
    struct alignas(128) Slot {  // a cache line each
        std::atomic<State> state{kIdle};
    };

    void take(int part) {
        State expected = kPosted;
        if (!slots_[part].state.compare_exchange_strong(expected, kTaken)) return;
        call_(closure_, part);
        slots_[part].state = kIdle;
    }

    void serve(int part) {
        const FlushDenormals flush;
        for (;;) {
            if (spin_while([&] { return slots_[part].state != kPosted; })) {
                take(part);
                continue;
            }
            std::unique_lock lock(mutex_);
            if (stopping_) return;
            ++sleepers_;
            wake_.wait(lock);
            --sleepers_;
        }
    }

    std::vector<Slot> slots_;
    std::vector<std::thread> helpers_;
    Call call_ = nullptr;
    const void* closure_ = nullptr;
    std::mutex mutex_;
    std::condition_variable wake_;
    std::atomic<int> sleepers_{0};
    bool stopping_ = false;
    pid_t process_ = getpid();
};

Workers::Workers(int threads) : count_(std::clamp(threads, 1, usable_cores())) {}

Workers::~Workers() {
    // Joining threads that only the parent process has would hang.
    if (threads_ && threads_->left_behind_by_fork()) {
        [[maybe_unused]] const Threads* leaked = threads_.release();
    }
}

void Workers::run(Call call, const void* closure) {
    if (count_ == 1) return call(closure, 0);
    if (!threads_) threads_ = std::make_unique<Threads>(count_);
    threads_->run(call, closure);
}

}  // namespace neuralbandit
