// Unslotted 802.15.4 in ns-3: Poisson senders of acknowledged 50-byte packets around one sink.
// Prints the share of packets that were acknowledged, and their mean delay in seconds.
#include "ns3/core-module.h"
#include "ns3/lr-wpan-helper.h"
#include "ns3/lr-wpan-net-device.h"
#include "ns3/mobility-module.h"
#include "ns3/network-module.h"

#include <deque>

using namespace ns3;

const int PAYLOAD = 50, PAN = 7;

std::vector<Ptr<LrWpanMac>> macs;
std::vector<std::deque<double>> arrivals;
Ptr<ExponentialRandomVariable> gaps;
double rate = 5, delays = 0;
long delivered = 0, finished = 0;

void Offer(int user) {
    McpsDataRequestParams request;
    request.m_dstPanId = PAN;
    request.m_dstAddr = macs.back()->GetShortAddress();
    request.m_txOptions = TX_OPTION_ACK;
    arrivals[user].push_back(Simulator::Now().GetSeconds());
    macs[user]->McpsDataRequest(request, Create<Packet>(PAYLOAD));
    Simulator::Schedule(Seconds(gaps->GetValue(1 / rate, 0)), &Offer, user);
}

void Confirm(int user, McpsDataConfirmParams result) {
    finished++;
    if (result.m_status == IEEE_802_15_4_SUCCESS) {
        delivered++;
        delays += Simulator::Now().GetSeconds() - arrivals[user].front();
    }
    arrivals[user].pop_front();
}

int main(int count, char** words) {
    int users = 10;
    double seconds = 100;
    CommandLine line;
    line.AddValue("users", "senders", users);
    line.AddValue("seconds", "measured", seconds);
    line.AddValue("rate", "packets a second from each", rate);
    line.Parse(count, words);

    NodeContainer nodes(users + 1);
    MobilityHelper().Install(nodes);
    LrWpanHelper helper;
    NetDeviceContainer devices = helper.Install(nodes);
    helper.AssociateToPan(devices, PAN);
    gaps = CreateObject<ExponentialRandomVariable>();
    arrivals.resize(users);
    for (int user = 0; user <= users; user++) {
        macs.push_back(DynamicCast<LrWpanNetDevice>(devices.Get(user))->GetMac());
        if (user == users) break;
        macs[user]->SetMcpsDataConfirmCallback(MakeBoundCallback(&Confirm, user));
        Simulator::Schedule(Seconds(gaps->GetValue(1 / rate, 0)), &Offer, user);
    }
    Simulator::Stop(Seconds(seconds));
    Simulator::Run();
    printf("%g %g\n", double(delivered) / finished, delays / delivered);
    fflush(stdout);
    _Exit(0);
}
