// Receives orders in MoldUDP64 on loopback, checks each against the rules, and prints how long that took.

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <semaphore>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "flow.hpp"
#include "risk.hpp"

namespace {

ssize_t checked(ssize_t result, const char *call) {
    if (result < 0) throw std::system_error(errno, std::generic_category(), call);
    return result;
}

int64_t nanos(const timespec &time) { return time.tv_sec * 1'000'000'000LL + time.tv_nsec; }

// The clock that the system stamps packets with.
int64_t now() {
    timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return nanos(time);
}

// A UDP socket on a free port of 127.0.0.1.
struct Socket {
    const int fd = checked(socket(AF_INET, SOCK_DGRAM, 0), "socket");
    sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};

    Socket() {
        socklen_t len = sizeof address;
        checked(bind(fd, reinterpret_cast<sockaddr *>(&address), len), "bind");
        checked(getsockname(fd, reinterpret_cast<sockaddr *>(&address), &len), "getsockname");
        const int on = 1;
        const timeval patience = {.tv_sec = 20};
        checked(setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on), "setsockopt");
        checked(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), "setsockopt");
    }
    Socket(const Socket &) = delete;
    ~Socket() { close(fd); }

    void pair_with(const Socket &peer) const {
        checked(connect(fd, reinterpret_cast<const sockaddr *>(&peer.address), sizeof peer.address), "connect");
    }

    // Gives the packet, and when it reached the socket.
    std::span<const uint8_t> receive(std::span<uint8_t> buffer, int64_t &arrived) const {
        iovec data = {buffer.data(), buffer.size()};
        alignas(cmsghdr) char control[CMSG_SPACE(sizeof(timespec))];
        msghdr header = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
        const size_t len = checked(recvmsg(fd, &header, 0), "recvmsg");
        const cmsghdr *stamp = CMSG_FIRSTHDR(&header);
        if (!stamp || stamp->cmsg_type != SCM_TIMESTAMPNS) throw std::runtime_error("a packet has no timestamp");
        timespec time;
        std::memcpy(&time, CMSG_DATA(stamp), sizeof time);
        arrived = nanos(time);
        return buffer.first(len);
    }
};

// Sends each packet once the last has been handled, so that no latency includes a queue.
class Sender {
public:
    Sender(const Socket &socket, Flow flow) : thread_([&, flow](std::stop_token stop) { run(socket, flow, stop); }) {}
    ~Sender() { thread_.request_stop(), turn_.release(); }

    void send_next() { turn_.release(); }

private:
    void run(const Socket &socket, Flow flow, std::stop_token stop) {
        for (uint64_t order = 0; order < flow.orders(); order++) {
            const auto packet = flow.packet(order);
            turn_.acquire();
            if (stop.stop_requested()) return;
            if (send(socket.fd, packet.data(), packet.size(), 0) < 0) return std::perror("send");
        }
    }

    std::counting_semaphore<> turn_{0};
    std::jthread thread_;
};

void print_latency(const char *name, std::vector<int64_t> &times) {
    std::sort(times.begin(), times.end());
    const auto at = [&](double share) { return times[size_t(share * (times.size() - 1))]; };
    std::printf("%s, ns: p50 %" PRId64 ", p99 %" PRId64 ", p99.9 %" PRId64 ", max %" PRId64 "\n",
        name, at(0.5), at(0.99), at(0.999), times.back());
}

int run(const char *image, const Flow &flow, fb_memory memory) {
    std::vector<int64_t> from_wire(flow.orders()), from_read(flow.orders());
    uint64_t decided = 0, rejected = 0, wrong = 0, sequence = 1;
    int64_t arrived = 0, read = 0;
    // A real gateway would hand the order to its router here, or send a reject.
    Risk risk(image, memory, [&](std::span<const uint8_t>, bool is_allowed) {
        const int64_t time = now();
        if (decided < flow.orders()) from_wire[decided] = time - arrived, from_read[decided] = time - read;
        rejected += !is_allowed;
        wrong += is_allowed == flow.must_reject(decided++);
    });

    const Socket in, out;
    in.pair_with(out), out.pair_with(in);
    Sender sender(out, flow);
    for (uint8_t buffer[1500]; decided < flow.orders();) {
        sender.send_next();
        const auto packet = in.receive(buffer, arrived);
        read = now();
        if (packet.size() < mold_header_bytes || read_big_endian(&packet[10], 8) != sequence) {
            throw std::runtime_error("a packet is short, or out of sequence");
        }
        sequence += read_big_endian(&packet[18], 2);
        check(risk.on_messages(packet.subspan(mold_header_bytes)));
    }

    std::printf("%" PRIu64 " orders, %" PRIu64 " rejected, %" PRIu64 " decided wrongly\n", decided, rejected, wrong);
    risk.print_rules();
    print_latency("wire to decision", from_wire);
    print_latency("read to decision", from_read);
    return wrong != 0;
}

} // namespace

int main(int count, char **arguments) try {
    const uint64_t orders = count > 2 ? std::strtoull(arguments[2], nullptr, 10) : 100'000;
    const bool locks = count == 4 && arguments[3] == std::string("--lock");
    if (count < 2 || count > 3 + locks || orders < 1000) {
        std::fprintf(stderr, "usage: gateway IMAGE [ORDERS [--lock]], with at least 1000 orders\n");
        return 2;
    }
    return run(arguments[1], Flow(orders), locks ? FB_MEMORY_LOCKED : FB_MEMORY_FIXED);
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
}
