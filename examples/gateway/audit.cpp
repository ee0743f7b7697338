// Replays the gateway's flow from memory, and counts the hot thread's calls to the allocator and to the system.
//
// The status is 0 if there were none. `--allocate` and `--call` each commit one kind on purpose, to show that it is
// seen.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <string>

#include "flow.hpp"
#include "risk.hpp"

namespace {

thread_local bool is_watched = false;
std::atomic<uint64_t> allocator_calls, system_calls;

void count_allocator_call() { allocator_calls += is_watched; }

} // namespace

// These take the place of glibc's in the whole process, and so in followby's shared library.
extern "C" {
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

void *malloc(size_t size) noexcept { return count_allocator_call(), __libc_malloc(size); }
void *calloc(size_t count, size_t size) noexcept { return count_allocator_call(), __libc_calloc(count, size); }
void *realloc(void *block, size_t size) noexcept { return count_allocator_call(), __libc_realloc(block, size); }
void *memalign(size_t align, size_t size) noexcept { return count_allocator_call(), __libc_memalign(align, size); }
void *aligned_alloc(size_t align, size_t size) noexcept { return memalign(align, size); }
int posix_memalign(void **block, size_t align, size_t size) noexcept {
    return (*block = memalign(align, size)) ? 0 : ENOMEM;
}
void free(void *block) noexcept { count_allocator_call(), __libc_free(block); }
}

namespace {

// From here on, a system call by this thread raises SIGSYS instead of running. It can only return from that, or exit.
bool trap_system_calls() {
    sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const sock_fprog program = {std::size(filter), filter};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

struct Replay {
    Risk &risk;
    Flow &flow;
    fb_update *update;
    bool traps;
    uint64_t failures = 0;
    int filter_error = 0;

    // Halfway, it does what else a hot thread may: swap the rules, set a variable, and meet a bad message.
    void run() {
        for (uint64_t order = 0; order < flow.orders(); order++) {
            failures += risk.on_messages(flow.packet(order).subspan(mold_header_bytes)) < 0;
            if (order != flow.orders() / 2) continue;
            const uint8_t unknown[] = {0, 1, '?'}, too_late[] = {0, 9, 'T', 0xFF, 0, 0, 0, 0, 0, 0, 0};
            failures += risk.swap(update) != FB_OK;
            failures += risk.set_shares_max(6000) != FB_OK;
            failures += risk.on_messages(unknown) != FB_ERROR_UNKNOWN_TAG;
            failures += risk.on_messages(too_late) != FB_ERROR_MALFORMED;
        }
    }
};

void *hot_thread(void *argument) {
    Replay &replay = *static_cast<Replay *>(argument);
    if (replay.traps && !trap_system_calls()) return replay.filter_error = errno, nullptr;
    is_watched = true;
    replay.run();
    // Returning would tidy up with calls that the filter traps.
    syscall(SYS_exit, 0);
    return nullptr;
}

} // namespace

int main(int count, char **arguments) try {
    const std::string option = count == 4 ? arguments[3] : "";
    const bool allocates = option == "--allocate", calls = option == "--call";
    Flow flow(count > 2 ? std::strtoull(arguments[2], nullptr, 10) : 0);
    if (count != 3 + (allocates || calls) || flow.orders() < 1000) {
        std::fprintf(stderr, "usage: audit IMAGE ORDERS [--allocate | --call], with at least 1000 orders\n");
        return 2;
    }
    uint64_t decided = 0, wrong = 0;
    // Under a budget that grows, the library itself allocates. That needs its system calls, so they aren't trapped.
    Risk risk(arguments[1], allocates ? FB_MEMORY_UP_TO : FB_MEMORY_FIXED, [&](auto, bool is_allowed) {
        if (calls && decided == 100) getppid();
        wrong += is_allowed == flow.must_reject(decided++);
    });
    const auto update = risk.prepare(arguments[1]);
    Replay replay = {risk, flow, update.get(), !allocates};
    std::signal(SIGSYS, [](int) { system_calls++; });
    pthread_t thread;
    if (pthread_create(&thread, nullptr, hot_thread, &replay) || pthread_join(thread, nullptr)) {
        throw std::runtime_error("cannot run the hot thread");
    }
    if (replay.filter_error) return errno = replay.filter_error, std::perror("error: seccomp"), 2;
    if (wrong || replay.failures || decided != flow.orders() || risk.token_bytes == 0) {
        throw std::runtime_error(std::to_string(decided) + " orders were decided, " + std::to_string(wrong) +
            " of them wrongly, and " + std::to_string(replay.failures) + " calls gave the wrong status");
    }
    const fb_counters counters = risk.counters();
    std::printf("%" PRIu64 " events, %" PRIu64 " rows, %" PRIu64 " allocator calls, %" PRIu64 " system calls\n",
        counters.events, counters.rows, allocator_calls.load(), system_calls.load());
    return allocator_calls || system_calls;
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
}
