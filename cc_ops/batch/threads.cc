#include "cc_ops/batch/threads.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

namespace w2b::batch {
namespace {

constexpr double kCyclesPerThread = 100'000;

// Waking a thread can take a tenth of a typical call, so a helper stays awake this long for the
// next.
constexpr std::chrono::microseconds kStayAwake(200);

class Helpers {
 public:
  // Threads do not survive a fork, so a child process gets helpers of its own. None is ever freed.
  static Helpers& OfThisProcess() {
    static std::atomic<Helpers*> current = new Helpers;
    if (current.load()->process_ != getpid()) current = new Helpers;
    return *current;
  }

  // Runs `job`, which must not throw, here and on up to `count` helpers that arrive in time.
  void Run(int count, const std::function<void()>& job) {
    const std::unique_lock<std::mutex> turn(turn_, std::try_to_lock);
    if (!turn) return job();
    for (; started_ < count; ++started_) std::thread([this] { Serve(); }).detach();
    Offer(&job, count);
    wake_.notify_all();
    job();
    Offer(nullptr, 0);
    while (working_ > 0) std::this_thread::yield();
  }

 private:
  void Offer(const std::function<void()>* job, int seats) {
    const std::lock_guard<std::mutex> lock(mutex_);
    job_ = job, seats_ = seats;
  }

  void Serve() {
    for (;;) {
      const auto bedtime = std::chrono::steady_clock::now() + kStayAwake;
      while (seats_ == 0 && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
      std::unique_lock<std::mutex> lock(mutex_);
      wake_.wait(lock, [this] { return seats_ > 0; });
      --seats_, ++working_;
      const auto* job = job_;
      lock.unlock();
      (*job)();
      --working_;
    }
  }

  const pid_t process_ = getpid();
  std::mutex turn_, mutex_;
  std::condition_variable wake_;
  const std::function<void()>* job_ = nullptr;
  std::atomic<int> seats_ = 0, working_ = 0;
  int started_ = 0;
};

void ForEach(int threads, int64_t count, int64_t cycles, const Work& work) {
  const double worthwhile = static_cast<double>(count) * cycles / kCyclesPerThread;
  const int used = std::max(1.0, std::min({1.0 * threads, 1.0 * count, worthwhile}));
  const int64_t share = std::max<int64_t>(1, count / (int64_t{32} * used));
  std::atomic<int64_t> next = 0;
  std::exception_ptr failure;
  std::once_flag failed;
  const auto drain = [&] {
    try {
      for (int64_t first; (first = next.fetch_add(share)) < count;) {
        for (int64_t i = first; i < std::min(first + share, count); ++i) work(i);
      }
    } catch (...) {  // Out of memory.
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
  };
  used > 1 ? Helpers::OfThisProcess().Run(used - 1, drain) : drain();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

Runner ThreadRunner(int threads, Isa isa) {
  const auto for_each = [threads](int64_t count, int64_t cycles, const Work& work) {
    ForEach(threads, count, cycles, work);
  };
  return {for_each, isa};
}

}  // namespace w2b::batch
