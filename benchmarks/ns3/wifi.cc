// 802.11a at 6 Mbit/s in ns-3: senders of 1,500-byte packets around one sink, with no limit on retries.
// Prints the throughput in bit/s, the mean delay in seconds, and the packets delivered in a CPU second.
#include "ns3/core-module.h"
#include "ns3/mobility-module.h"
#include "ns3/network-module.h"
#include "ns3/propagation-delay-model.h"
#include "ns3/propagation-loss-model.h"
#include "ns3/wifi-mac-helper.h"
#include "ns3/yans-wifi-channel.h"
#include "ns3/yans-wifi-helper.h"

#include <ctime>
#include <map>

using namespace ns3;

const int PAYLOAD = 1500;
const double SIFS_AND_ACK = 60e-6;

NetDeviceContainer devices;
std::map<Address, int> senders;
std::map<uint64_t, double> arrivals;
Ptr<ExponentialRandomVariable> gaps;
double rate = 0, warmup = 1, delays = 0;
long delivered = 0, measured = 0;

void Offer(int user) {
    auto packet = Create<Packet>(PAYLOAD);
    arrivals[packet->GetUid()] = Simulator::Now().GetSeconds();
    devices.Get(user)->Send(packet, devices.Get(devices.GetN() - 1)->GetAddress(), 1);
    if (rate > 0) Simulator::Schedule(Seconds(gaps->GetValue(1 / rate, 0)), &Offer, user);
}

bool Receive(Ptr<NetDevice>, Ptr<const Packet> packet, uint16_t, const Address& from) {
    double now = Simulator::Now().GetSeconds();
    delivered++;
    if (now > warmup) {
        measured++;
        delays += now - arrivals[packet->GetUid()] + SIFS_AND_ACK;
    }
    arrivals.erase(packet->GetUid());
    if (rate == 0) Simulator::ScheduleNow(&Offer, senders[from]);
    return true;
}

int main(int count, char** words) {
    int users = 10;
    double seconds = 10;
    bool hidden = false, rts = false, nist = false;
    CommandLine line;
    line.AddValue("users", "senders", users);
    line.AddValue("seconds", "measured", seconds);
    line.AddValue("warmup", "seconds", warmup);
    line.AddValue("rate", "packets a second from each, or 0 for saturated", rate);
    line.AddValue("hidden", "no sender hears another", hidden);
    line.AddValue("rts", "RTS and CTS before each packet", rts);
    line.AddValue("nist", "the NIST error model, under which no frame survives an equal interferer", nist);
    line.Parse(count, words);

    Config::SetDefault("ns3::WifiRemoteStationManager::MaxSsrc", UintegerValue(1000000));
    Config::SetDefault("ns3::WifiRemoteStationManager::MaxSlrc", UintegerValue(1000000));
    Config::SetDefault("ns3::WifiRemoteStationManager::RtsCtsThreshold", UintegerValue(rts ? 0 : 65535));
    Config::SetDefault("ns3::WifiMacQueue::MaxDelay", TimeValue(Seconds(1e4)));

    NodeContainer nodes(users + 1);
    MobilityHelper().Install(nodes);
    auto loss = CreateObject<MatrixPropagationLossModel>();
    loss->SetDefaultLoss(hidden ? 200 : 50);
    for (int user = 0; user < users; user++)
        loss->SetLoss(nodes.Get(user)->GetObject<MobilityModel>(), nodes.Get(users)->GetObject<MobilityModel>(), 50);
    auto channel = CreateObject<YansWifiChannel>();
    channel->SetPropagationLossModel(loss);
    channel->SetPropagationDelayModel(CreateObject<ConstantSpeedPropagationDelayModel>());

    YansWifiPhyHelper phy;
    phy.SetChannel(channel);
    if (nist) phy.SetErrorRateModel("ns3::NistErrorRateModel");
    WifiMacHelper mac;
    mac.SetType("ns3::AdhocWifiMac");
    WifiHelper wifi;
    wifi.SetStandard(WIFI_STANDARD_80211a);
    StringValue mode("OfdmRate6Mbps");
    wifi.SetRemoteStationManager("ns3::ConstantRateWifiManager", "DataMode", mode, "ControlMode", mode);
    devices = wifi.Install(phy, mac, nodes);
    devices.Get(users)->SetReceiveCallback(MakeCallback(&Receive));

    gaps = CreateObject<ExponentialRandomVariable>();
    for (int user = 0; user < users; user++) {
        senders[devices.Get(user)->GetAddress()] = user;
        for (int packet = 0; packet < (rate > 0 ? 1 : 2); packet++)
            Simulator::Schedule(rate > 0 ? Seconds(gaps->GetValue(1 / rate, 0)) : MicroSeconds(100 + user), &Offer, user);
    }
    Simulator::Stop(Seconds(warmup + seconds));
    clock_t start = clock();
    Simulator::Run();
    double spent = double(clock() - start) / CLOCKS_PER_SEC;
    printf("%g %g %g\n", measured * 8.0 * PAYLOAD / seconds, delays / measured, delivered / spent);
    fflush(stdout);
    _Exit(0);
}
