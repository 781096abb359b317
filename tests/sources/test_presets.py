"""Each preset on records written in its product's documented shape."""

import re
from pathlib import Path

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from docportrait.codec import pack
from docportrait.config import load
from docportrait.sources.preset import shipped_presets
from docportrait.sources.source import Noise, Reading, Source
from tests.support.records import MILLIS, NOW, WHEN, nested, put, read, source

SITE = "https://example.sharepoint.com/sites/Legal/Shared Documents"
DATA = "winlog.event_data."
WIN, TRAIL = "data.win.eventdata.", "aws.cloudtrail."
OWN = {"domains": ["example.com"]}

# For each kind of record: its preset, the record, and what the access must say.
RECORDS = {
    "ecs": (
        "ecs",
        {
            "@timestamp": WHEN, "event.action": "file-downloaded", "user.name": "ana", "file.owner": "EXAMPLE\\Ben",
            "file.path": "/legal/Lease.PDF", "file.size": 4096, "source.ip": "10.1.2.3", "host.name": "FS01",
            "process.name": "Acrobat.exe",
        },
        {
            "action": "download", "document": "/legal/Lease.PDF", "name": "Lease.PDF", "folder": "/legal", "size": 4096,
            "extension": "pdf", "owner": "ben", "network": "10.1.2.0/24", "host": "fs01", "application": "acrobat.exe",
        },
    ),
    "m365": (
        "microsoft365",
        {
            "@timestamp": WHEN, "event.code": "SharePointFileOperation", "event.action": "FileAccessed",
            "user.id": "Ana@example.com", "user.name": "Ana", "user.domain": "example.com", "file.name": "Lease.docx",
            "file.directory": "Shared Documents", "url.original": f"{SITE}/Lease.docx", "source.ip": "192.0.2.7",
            "o365.audit.ListItemUniqueId": "5f0c-11", "o365.audit.ItemType": "File", "host.name": "example.com",
        },
        {"action": "read", "document": "5f0c-11", "folder": SITE.lower(), "host": "", "network": "192.0.2.0/24"},
    ),
    "m365 sharing": (
        "microsoft365",
        {
            "@timestamp": WHEN, "event.code": "SharePointSharingOperation", "event.action": "AnonymousLinkCreated",
            "o365.audit.UserId": "i:0h.f|membership|ana@example.com", "o365.audit.ObjectId": f"{SITE}/Q1%20plan.xlsx",
        },
        {"action": "share", "name": "Q1 plan.xlsx", "document": f"{SITE}/Q1 plan.xlsx".lower()},
    ),
    "wazuh": (
        "wazuh_office365",
        {
            "timestamp": "2026-03-02T09:47:41.102+0000", "agent.name": "collector",
            "data.office365.CreationTime": "2026-03-02T09:30:00", "data.office365.Workload": "OneDrive",
            "data.office365.Operation": "FileDownloaded", "data.office365.UserId": "ana@example.com",
            "data.office365.ObjectId": f"{SITE}/Lease.docx", "data.office365.SourceFileName": "Lease.docx",
            "data.office365.ClientIP": "[2001:db8::7]:51234",
        },
        {"action": "download", "name": "Lease.docx", "network": "2001:db8::/64", "host": ""},
    ),
    "drive": (
        "google_drive",
        {
            "@timestamp": WHEN, "event.action": "view", "user.email": "ana@example.com", "user.name": "ana",
            "user.id": "1039", "related.user": ["ben", "ana"], "file.name": "Plan v1. Final", "file.owner": "ben",
            "file.extension": " Final", "google_workspace.drive.file.id": "1aBc",
            "google_workspace.drive.file.type": "document", "google_workspace.drive.primary_event": True,
        },
        {"action": "read", "document": "1aBc", "extension": "", "owner": "ben", "path": ""},
    ),
    "box": (
        "box",
        {
            "@timestamp": "2026-03-02T07:00:00.000Z", "box.created_at": "2026-03-02T02:30:00-07:00",
            "event.action": "DOWNLOAD", "box.created_by.login": "ana@example.com", "related.user": ["ben@example.com"],
            "box.source.id": 7001, "box.source.path_collection.entries": [{"name": "All Files"}, {"name": "Legal"}],
            "file.name": "Lease.pdf", "file.type": "file", "host.name": "collector", "client.ip": "10.0.0.9",
        },
        {"action": "download", "document": "7001", "folder": "/All Files/Legal", "host": ""},
    ),
    "4663": (
        "windows",
        {
            "@timestamp": WHEN, "event.code": "4663", "host.name": "FS01", f"{DATA}SubjectUserName": "Ana",
            f"{DATA}SubjectDomainName": "EXAMPLE", f"{DATA}ObjectType": "File", f"{DATA}AccessMask": "0x6",
            f"{DATA}AccessList": "%%4417\n\t\t\t\t%%4418", f"{DATA}ObjectName": "D:\\Legal\\Lease.docx",
            f"{DATA}ProcessName": "C:\\Program Files\\Office\\WINWORD.EXE",
        },
        {"action": "modify", "document": "fs01:d:/legal/lease.docx", "application": "winword.exe"},
    ),
    "5145": (
        "windows",
        {
            "@timestamp": WHEN, "event.code": 5145, "event.action": "network-share-object-access-checked",
            "host.name": "fs01", "user.name": "ana", "user.domain": "EXAMPLE", "source.ip": "fe80::1c2b%12",
            f"{DATA}ShareName": "\\\\\\\\*\\\\Legal", f"{DATA}ShareLocalPath": "\\\\??\\\\D:\\\\Legal",
            f"{DATA}RelativeTargetName": "LEASE.docx", f"{DATA}AccessList": ["1538", "4416", "4417"],
        },
        {"action": "read", "document": "fs01:d:/legal/lease.docx", "name": "LEASE.docx", "network": "fe80::/64"},
    ),
    "auditd": (
        "auditd",
        {
            "@timestamp": WHEN, "event.action": "opened-file", "user.name": "root", "auditd.user.audit.name": "ana",
            "file.path": "../legal/lease.odt", "process.working_directory": "/srv/sales", "host.name": "files",
            "process.executable": "/usr/bin/less",
        },
        {"action": "read", "path": "/srv/legal/lease.odt", "application": "less"},
    ),
    "defend": (
        "elastic_defend",
        {
            "@timestamp": "2026-03-02T09:30:00.0000421Z", "event.action": "modification", "user.name": "ana",
            "user.domain": "EXAMPLE", "user.id": "S-1-5-21-7-1104", "file.path": "\\\\fs01\\Legal\\Lease.docx",
            "host.name": "ws7", "host.ip": ["10.0.0.7", "::1"], "message": "Endpoint file event",
        },
        {"action": "modify", "document": "//fs01/legal/lease.docx", "host": "ws7", "network": ""},
    ),
    "wazuh 4663": (
        "wazuh_windows",
        {
            "timestamp": "2026-03-02T09:31:00.000+0000", "data.win.system.systemTime": "2026-03-02T09:30:00.000046200Z",
            "data.win.system.eventID": "4663", "data.win.system.computer": "FS01", f"{WIN}subjectUserName": "Ana",
            f"{WIN}objectType": "File", f"{WIN}objectName": "D:\\\\Legal\\\\Plan.docx", f"{WIN}accessList": "%%4416",
        },
        {"action": "read", "document": "fs01:d:/legal/plan.docx"},
    ),
    "netapp": (
        "netapp",
        {
            "@timestamp": WHEN, "event.code": "4656", "winlog.computer_name": "nas/svm1", f"{DATA}ObjectType": "File",
            f"{DATA}SubjectUserName": "ana", f"{DATA}ObjectName": "(legal);/Deals/README", f"{DATA}AccessMask": "129",
            f"{DATA}AccessList": "%%4416 %%4423 ", f"{DATA}SubjectIP": "10.0.0.9",
        },
        {"action": "read", "path": "/Deals/README", "address": "10.0.0.9", "host": "nas/svm1"},
    ),
    "samba": (
        "samba",
        {"@timestamp": WHEN, "host.name": "nas", "message": "EXAMPLE\\ana|10.0.0.9|ws7|legal|openat|ok|r|/srv/a b.odt"},
        {"action": "read", "document": "nas:/srv/a b.odt", "address": "10.0.0.9"},
    ),
    "nextcloud": (
        "nextcloud",
        {
            "time": "2026-03-02T10:30:00+01:00", "app": "admin_audit", "user": "ana", "remoteAddr": "10.0.0.9",
            "message": 'File with id "71" accessed: "/Deals/The "plan".odt"',
        },
        {"action": "read", "document": "71", "name": 'The "plan".odt', "address": "10.0.0.9"},
    ),
    "s3": (
        "s3",
        {
            "@timestamp": WHEN, "event.provider": "s3.amazonaws.com", "event.action": "GetObject", "user.name": "Staff",
            f"{TRAIL}user_identity.arn": "arn:aws:sts::1:assumed-role/Staff/ana@example.com",
            f"{TRAIL}request_parameters": "{Host=legal.s3.amazonaws.com, key=deals/a, b.pdf, bucketName=legal}",
        },
        {"action": "download", "path": "/legal/deals/a, b.pdf"},
    ),
    "github": (
        "github",
        {"@timestamp": WHEN, "event.action": "git.clone", "user.name": "Ana", "github.repo": "example/billing"},
        {"action": "download", "document": "/example/billing", "folder": "/example"},
    ),
    "gitlab": (
        "gitlab",
        {
            "@timestamp": WHEN, "user.name": "ana", "gitlab.audit.target_details": "example/billing",
            "event.original": '{"author_id":7,"custom_message":"Repository Download Started"}',
        },
        {"action": "download", "document": "/example/billing"},
    ),
}  # fmt: skip

NOISE = [
    ("4663", {f"{DATA}AccessList": "%%1537", f"{DATA}ObjectName": "D:\\Legal\\4F2A1000"}, "office_save"),
    ("wazuh 4663", {"data.win.system.eventID": "4656"}, "handle_granted"),
    ("wazuh 4663", {f"{WIN}objectType": "Key"}, "not_a_file"),
    ("wazuh 4663", {f"{WIN}objectName": "D:\\\\ben.okoro", f"{WIN}accessMask": "0x100081"}, "dotted_folder_listing"),
    ("netapp", {f"{DATA}ObjectType": "Directory"}, "folder"),
    ("netapp", {f"{DATA}SubjectUserName": "Not Present"}, "anonymous"),
    ("samba", {"message": "ana|10.0.0.9|create_file|ok|0x100081|dir|open|/srv/v1.old"}, "folder"),
    ("samba", {"message": "ana|10.0.0.9|openat|fail (No such file or directory)|r|/srv/a.odt"}, "failed"),
    ("samba", {"message": "nobody|10.0.0.9|pread_recv|ok|/srv/a.odt"}, "anonymous"),
    ("samba", {"message": "Started a session"}, "other_action"),
    ("nextcloud", {"user": "--"}, "anonymous_link"),
    ("nextcloud", {"message": 'Login successful: "ana"'}, "other_action"),
    ("s3", {f"{TRAIL}user_identity.arn": "arn:aws:sts::1:assumed-role/Web/i-0a1b2c3d4e"}, "workload"),
    ("s3", {f"{TRAIL}error_code": "NoSuchKey", "event.outcome": "failure"}, "failed"),
    ("s3", {f"{TRAIL}request_parameters": "{bucketName=legal, key=deals/}"}, "folder"),
    ("github", {"user.name": "builder[bot]"}, "bot"),
    ("github", {"user.name": None}, "anonymous"),
    ("gitlab", {"user.name": "An unauthenticated user"}, "anonymous"),
    ("ecs", {"user.name": "FS01$"}, "machine_account"),
    ("ecs", {"user.name": "NT AUTHORITY\\SYSTEM"}, "system_account"),
    ("ecs", {"file.path": "/legal/~$ase.docx"}, "lock_file"),
    ("ecs", {"file.type": "dir"}, "folder"),
    (
        "ecs",
        {"process.name": None, "process.executable": "C:\\Program Files\\Veeam\\Veeam.exe", "event.action": "read"},
        "backup",
    ),
    ("m365", {"user.id": "app@sharepoint", "user.name": "app"}, "system_account"),
    ("m365", {"user.id": "SHAREPOINT\\system"}, "system_account"),
    ("m365", {"event.action": "FilePreviewed"}, "preview"),
    ("m365", {"user.id": "urn:spo:anon#4f1c", "event.action": "AnonymousLinkUsed"}, "anonymous_link"),
    ("m365", {"o365.audit.ItemType": "Web"}, "folder"),
    ("m365 sharing", {"o365.audit.TargetUserOrGroupName": "Limited Access System Group For Web 7"}, "side_effect"),
    ("m365", {"url.original": f"{SITE}/Forms/All.aspx"}, "library_page"),
    ("m365", {"event.action": "FolderCreated"}, "other_action"),
    ("m365", {"event.code": "ExchangeItem"}, "other_event"),
    ("wazuh", {"data.office365.Workload": "AzureActiveDirectory"}, "other_event"),
    ("wazuh", {"data.office365.UserId": "app@sharepoint"}, "system_account"),
    ("wazuh", {"data.office365.ItemType": "Folder"}, "folder"),
    ("drive", {"google_workspace.drive.primary_event": False}, "side_effect"),
    ("drive", {"google_workspace.drive.file.type": "folder"}, "folder"),
    ("drive", {"user.email": None, "user.name": None}, "anonymous_link"),
    ("drive", {"event.action": "change_user_access", "google_workspace.drive.new_value": ["none"]}, "unshared"),
    ("drive", {"event.action": "prefetch_item_content"}, "other_action"),
    ("box", {"file.type": "user"}, "not_a_file"),
    ("box", {"file.type": None, "box.source.item_type": "folder"}, "folder"),
    ("box", {"box.created_by.login": "", "box.created_by.id": "2"}, "anonymous_link"),
    ("4663", {f"{DATA}ObjectType": "Key"}, "not_a_file"),
    ("4663", {f"{DATA}ObjectName": "D:\\Legal"}, "folder_listing"),
    ("5145", {f"{DATA}AccessMask": "0x100081", f"{DATA}RelativeTargetName": "Legal"}, "folder_listing"),
    ("4663", {f"{DATA}AccessList": None, f"{DATA}AccessMask": "0x80"}, "other_action"),
    ("4663", {f"{DATA}SubjectUserName": "Système", f"{DATA}SubjectUserSid": "S-1-5-18"}, "subject_sid"),
    ("5145", {f"{DATA}ProcessName": "C:\\Windows\\System32\\SearchProtocolHost.exe"}, "indexer"),
    ("4663", {"event.code": "4656"}, "handle_granted"),
    ("5145", {f"{DATA}RelativeTargetName": "acme.com", f"{DATA}AccessMask": "0x100001"}, "dotted_folder_listing"),
    ("5145", {f"{DATA}AccessList": ["4423"], "event.outcome": "failure"}, "other_action"),
    ("4663", {"event.code": "4624"}, "other_event"),
    ("5145", {f"{DATA}ShareName": "\\\\*\\SYSVOL"}, "system_share"),
    ("5145", {f"{DATA}AccessList": ["4423"]}, "other_action"),
    ("5145", {"user.name": "ANONYMOUS LOGON"}, "system_account"),
    ("auditd", {"auditd.user.audit.name": None, "auditd.user.audit.id": "unset"}, "daemon"),
    ("auditd", {"auditd.user.audit.name": None}, "daemon"),
    ("auditd", {"auditd.paths": [{"mode": "042770", "nametype": "NORMAL"}]}, "folder"),
    ("auditd", {"event.outcome": "failure", "auditd.result": "fail", "auditd.data.exit": "ENOENT"}, "failed"),
    ("auditd", {"file.path": "/proc/1/stat"}, "system_file"),
    ("defend", {"user.name": "SYSTEM", "user.id": "S-1-5-18"}, "system_account"),
    ("defend", {"file.path": "C:\\Users\\ana\\AppData\\Local\\a.json"}, "system_file"),
]


def test_every_preset_has_a_record_here():
    assert {preset for preset, _, _ in RECORDS.values()} == set(shipped_presets())


@pytest.mark.parametrize("kind", RECORDS)
def test_a_record_reads_as_the_same_person_at_the_same_time(kind):
    preset, record, expected = RECORDS[kind]
    reading = read(nested(record), preset, identity=OWN)
    assert (reading.access.user, reading.access.time, reading.text) == ("ana", MILLIS, None)
    assert {part: getattr(reading.access, part) for part in expected} == expected
    assert read(record, preset, identity=OWN) == reading


@pytest.mark.parametrize(("kind", "change", "reason"), NOISE)
def test_noise(kind, change, reason):
    preset, record, _ = RECORDS[kind]
    assert read(nested(record | change), preset) == Noise(reason)


def sharing(target, kind=None, action="AddedToSecureLink"):
    return {"event.action": action, f"{AUDIT}TargetUserOrGroupName": target, f"{AUDIT}TargetUserOrGroupType": kind}


def written(path, program="explorer.exe", action="creation"):
    return {"event.action": action, "file.path": path, "process.name": program}


AUDIT, DRIVE, HOME = "o365.audit.", "google_workspace.drive.", "C:\\Users\\ana\\"
ABROAD = {"source.ip": "203.0.113.9", "source.geo.country_iso_code": "br"}
NOWHERE = {"address": "", "network": "", "country": ""}
GONE = {"action": "delete", "is_folder": True}
# A change to one of RECORDS, and what the access must then say.
EVIDENCE = [
    ("ecs", {"event.outcome": "failure"}, {"action": "denied"}),
    ("ecs", ABROAD, {"address": "203.0.113.9", "country": "BR", "device": "", "managed": None, "labels": ()}),
    ("ecs", {"event.action": "FileCopiedToRemovableMedia"}, {"action": "copy"}),
    ("ecs", {"event.action": "FileUploadedToCloud", "destination.domain": "box.com"}, {"recipient": "box.com"}),
    ("ecs", {"event.action": "printed"}, {"action": "print"}),
    ("ecs", {"event.action": "file-moved", "file.target_path": "/x/b.pdf"}, {"action": "rename", "new_name": "b.pdf"}),
    ("ecs", {"event.action": "file-removed"}, {"action": "delete"}),
    ("ecs", {"event.action": "sync-upload"}, {"action": "modify"}),
    ("ecs", {"event.action": "public-link-created", "file.type": "dir"}, {"audience": "anyone", "is_folder": True}),
    ("ecs", {"event.action": "shared", "user.target.email": "Bo@Example.org"}, {"audience": "external"}),
    ("ecs", {"process.name": "OneDrive.exe"}, {"action": "sync"}),
    ("ecs", {"event.action": "read", "process.name": "MsMpEng.exe"}, {"action": "read"}),
    ("ecs", {"event.action": "read", "process.name": None, "process.executable": "/tmp/clamd"}, {"action": "read"}),
    ("m365", {"event.action": "FileSyncDownloadedFull", f"{AUDIT}MachineId": "9A-1", f"{AUDIT}IsManagedDevice": False},
     {"action": "sync", "device": "9a-1", "managed": False}),
    ("m365", {"event.action": "FileSyncUploadedFull"}, {"action": "modify"}),
    ("m365", {f"{AUDIT}DeviceDisplayName": "192.0.2.7", f"{AUDIT}IsManagedDevice": "True"},
     {"device": "", "managed": True}),
    ("m365", {f"{AUDIT}ApplicationDisplayName": "OneDrive"}, {"action": "read"}),
    ("m365", {"event.action": "FileMoved", f"{AUDIT}DestinationFileName": "b.x"},
     {"action": "rename", "new_name": "b.x"}),
    ("m365", {"event.action": "CompanyLinkUsed"}, {"action": "read", "audience": ""}),
    ("m365", {f"{AUDIT}SensitivityLabelId": "77-aa"}, {"labels": ("77-aa",)}),
    ("m365", {"user_agent.original": "Mozilla/5.0 (X11; rv:131.0) Gecko/20100101 Firefox/131.0"},
     {"application": "firefox"}),
    ("m365", {"user_agent.original": "OneDriveiOSApp/15.1 (iOS)"}, {"application": "onedriveiosapp"}),
    ("m365", ABROAD | {"user_agent.original": "MSWAC"}, NOWHERE),
    ("m365", ABROAD | {"source.as.number": 8075}, {"address": "203.0.113.9"}),
    ("m365", {"source.ip": "2603:1030:7::9"}, {"address": "2603:1030:7::9"}),
    ("m365", ABROAD | {"source.as.number": 8075, "user_agent.original": "MSWAC"}, NOWHERE),
    ("m365", {"event.action": "FolderRecycled"}, GONE),
    ("ecs", {"event.action": "deleted", "file.type": "dir"}, GONE),
    ("drive", {"event.action": "trash", f"{DRIVE}file.type": "folder"}, GONE),
    ("box", {"event.action": "DELETE", "file.type": "folder"}, GONE),
    ("4663", {f"{DATA}AccessList": "%%1537", f"{DATA}ObjectName": "D:\\Projects"}, GONE),
    ("auditd", {"event.action": "deleted", "auditd.paths": [
        {"mode": "040755", "nametype": "PARENT"}, {"mode": "040755", "nametype": "DELETE"}]}, GONE),
    ("netapp", {"event.code": "4660", f"{DATA}ObjectType": "Directory", f"{DATA}AccessList": None}, GONE),
    ("wazuh 4663", {"data.win.system.severityValue": "AUDIT_FAILURE"}, {"action": "denied"}),
    ("samba", {"message": "Mar  2 09:30:00 nas smbd_audit[7]: ana|::1|renameat|ok|/srv/a.odt|/srv/a.enc"},
     {"user": "ana", "action": "rename", "new_name": "a.enc"}),
    ("samba", {"message": "ana|10.0.0.9|create_file|fail (Permission denied)|0x120089|file|open|/srv/a.odt"},
     {"action": "denied", "name": "a.odt"}),
    ("nextcloud", {"userAgent": "Mozilla/5.0 (Linux) mirall/3.9.0"}, {"action": "sync"}),
    ("nextcloud", {"message": 'File renamed: "/a.odt" to "/b.odt"'}, {"name": "a.odt", "new_name": "b.odt"}),
    ("nextcloud", {"message": 'The folder "/Deals" with ID "7" has been shared via link with permissions "1"'},
     {"audience": "anyone", "is_folder": True}),
    ("s3", {f"{TRAIL}error_code": "AccessDenied", "event.outcome": "failure"}, {"action": "denied"}),
    ("s3", {"event.action": "CopyObject", f"{TRAIL}flattened.request_parameters.x-amz-copy-source": "hr/pay.csv"},
     {"action": "download", "path": "/hr/pay.csv"}),
    ("github", {"event.action": "repo.access", "github.visibility": "public"}, {"audience": "anyone"}),
    ("gitlab", {"event.original": None, "gitlab.audit.change": "visibility", "gitlab.audit.to": "Public"},
     {"action": "share", "audience": "anyone"}),
    ("m365", ABROAD | {"user_agent.original": "MSWAC", "source.as.number": 64500}, {"country": "BR"}),
    ("m365 sharing", {f"{AUDIT}ItemType": "Folder", f"{AUDIT}ObjectId": f"{SITE}/Q1.old"},
     {"audience": "anyone", "is_folder": True, "name": "Q1.old", "extension": "", "path": f"{SITE}/Q1.old"}),
    ("m365 sharing", sharing(None, action="SecureLinkCreated"), {"action": "share", "recipient": "", "audience": ""}),
    ("m365 sharing", sharing("A_b_GMail.com#EXT#@example.onmicrosoft.com", "Guest"),
     {"recipient": "a_b@gmail.com", "audience": "private_mail"}),
    ("m365 sharing", sharing("urn:spo:guest#bo@example.org"), {"recipient": "bo@example.org", "audience": "external"}),
    ("m365 sharing", sharing("bo@example.net", "Member"), {"audience": "internal"}),
    ("m365 sharing", sharing("Legal Members", "SharePointGroup"),
     {"recipient": "legal members", "audience": "internal"}),
    ("m365 sharing", sharing("SharingLinks.1f.AnonymousEdit.2e", "SharePointGroup", "SharingSet"),
     {"recipient": "", "audience": "anyone"}),
    ("m365 sharing", sharing("SharingLinks.1f.Flexible.2e", "SharePointGroup", "SharingSet"), {"audience": ""}),
    ("wazuh", {"data.office365.ClientIP": "52.108.4.4"}, NOWHERE),
    ("wazuh", {"data.office365.Operation": "SharingSet", "data.office365.TargetUserOrGroupName": "bo@example.org",
               "data.office365.TargetUserOrGroupType": "Guest", "data.office365.ItemType": "Web"},
     {"audience": "external", "is_folder": True}),
    ("drive", {"event.action": "sync_item_content"}, {"action": "sync"}),
    ("drive", {"event.action": "rename", f"{DRIVE}old_value": ["a.pdf"], f"{DRIVE}new_value": ["a.enc"]},
     {"name": "a.pdf", "new_name": "a.enc"}),
    ("drive", {"event.action": "change_owner", f"{DRIVE}new_owner": "me@proton.me"}, {"audience": "private_mail"}),
    ("drive", {"event.action": "change_document_visibility", f"{DRIVE}new_value": ["people_with_link"],
               f"{DRIVE}file.type": "shared_drive"}, {"audience": "anyone", "is_folder": True}),
    ("drive", {"event.action": "change_document_access_scope", f"{DRIVE}target_domain": "example.com"},
     {"recipient": "example.com", "audience": "internal"}),
    ("drive", ABROAD | {"source.as.number": 15169}, {"country": "BR"}),
    ("drive", ABROAD | {"source.as.number": 15169, "user_agent.original": "Google-Apps-Script"}, NOWHERE),
    ("box", {"box.additional_details.service_name": "Box Drive"}, {"action": "sync"}),
    ("box", {"event.action": "SHIELD_DOWNLOAD_BLOCKED"}, {"action": "denied"}),
    ("box", {"event.action": "ITEM_SHARED_CREATE", "box.source.shared_link.access": "open"}, {"audience": "anyone"}),
    ("box", {"event.action": "COLLABORATION_INVITE", "user.target.email": "bo@example.org", "file.name": None,
             "file.type": "folder", "file.directory": "Cases"},
     {"path": "/All Files/Legal/Cases", "is_folder": True, "audience": "external"}),
    ("4663", {"winlog.task": "Removable Storage"}, {"action": "copy"}),
    ("4663", {"event.code": "4656", "winlog.keywords": ["Audit Failure"]}, {"action": "denied"}),
    ("4663", {f"{DATA}ObjectName": f"{HOME}Dropbox\\a.docx"}, {"action": "upload", "recipient": "Dropbox"}),
    ("5145", {f"{DATA}AccessMask": "0x100081"}, {"action": "read"}),
    ("5145", {f"{DATA}AccessMask": "0x120089", f"{DATA}RelativeTargetName": "keys\\id_rsa"}, {"name": "id_rsa"}),
    ("wazuh 4663", {f"{WIN}accessMask": "0x120089", f"{WIN}objectName": "D:\\\\id_rsa"}, {"name": "id_rsa"}),
    ("5145", {f"{DATA}ProcessName": "C:\\Windows\\System32\\Tasks\\vssvc.exe"}, {"action": "read"}),
    ("auditd", {"auditd.result": "fail", "auditd.data.exit": "EACCES"}, {"action": "denied"}),
    ("auditd", {"auditd.data.syscall": "openat", "auditd.data.a0": "5", "file.path": "a.odt"}, {"folder": ""}),
    ("auditd", {"auditd.data.syscall": "openat", "auditd.data.a0": "ffffff9c"}, {"folder": "/srv/legal"}),
    ("auditd", {"auditd.data.syscall": "openat", "auditd.data.a2": "241", "file.path": "/run/media/ana/k/a.odt"},
     {"action": "copy"}),
    ("auditd", {"event.action": "renamed", "auditd.paths": [
        {"name": "/srv", "mode": "040755", "nametype": "PARENT"},
        {"name": "a.odt", "mode": "0100644", "nametype": "DELETE"},
        {"name": "/srv/a.enc", "mode": "0100644", "nametype": "CREATE"}]}, {"action": "rename", "new_name": "a.enc"}),
    ("defend", {"file.Ext.device.bus_type": "Usb"}, {"action": "copy", "device": "ws7", "managed": True}),
    ("defend", {"event.action": "rename", "file.name": "a.enc", "file.path": "D:\\a.enc",
     "file.Ext.original.path": "D:\\a.pdf"},
     {"action": "rename", "name": "a.pdf", "new_name": "a.enc"}),
    ("defend", written(f"{HOME}OneDrive\\a.pdf", action="rename") | {"file.Ext.original.path": "D:\\a.pdf"},
     {"action": "upload", "path": "D:/a.pdf", "recipient": "OneDrive"}),
    ("defend", written("G:\\My Drive\\a.pdf"), {"action": "upload", "recipient": "Google Drive"}),
    ("defend", written("/Users/ana/Library/Mobile Documents/x/a.pdf", "Finder"), {"recipient": "iCloud"}),
    ("defend", written(f"{HOME}OneDrive - Example\\a.pdf"), {"action": "modify"}),
    ("defend", written(f"{HOME}OneDrive - Example\\a.pdf", "OneDrive.exe"), {"action": "sync"}),
    ("defend", written(f"{HOME}Dropbox\\a.pdf", "Dropbox.exe"), {"action": "sync"}),
    ("defend", written(f"{HOME}Dropbox\\a.pdf", "winword.exe", "open"), {"action": "read"}),
    ("defend", written("D:\\Legal\\a.pdf", "Dropbox.exe", "open"), {"action": "upload", "recipient": "Dropbox"}),
    ("defend", written(f"{HOME}Example Dropbox\\a.pdf", "Dropbox.exe", "open"), {"action": "sync"}),
]  # fmt: skip


@pytest.mark.parametrize(("kind", "change", "expected"), EVIDENCE)
def test_what_was_done_where_and_for_whom(kind, change, expected):
    preset, record, _ = RECORDS[kind]
    reader = source(preset, identity=OWN)
    reading = reader.read(nested(record | change), "", NOW)
    assert {part: getattr(reading.access, part) for part in expected} == expected
    fetched = {key: value for key, value in (record | change).items() if any(f.startswith(key) for f in reader.fields)}
    assert reader.read(nested(fetched), "", NOW) == reading


def test_a_share_is_of_the_document_that_a_read_is_of():
    opened = RECORDS["m365"][1]
    bare = {"event.action": "SharingSet", "file.name": None, "url.original": None}
    shared = opened | bare | {f"{AUDIT}ObjectId": f"{SITE}/Lease.docx".replace(" ", "%20")}
    one, other = (read(nested(record), "microsoft365").access for record in (opened, shared))
    assert (one.document, one.path, one.folder, one.name) == (other.document, other.path, other.folder, other.name)


@pytest.mark.parametrize(
    ("user", "recipient", "audience"),
    [
        ("ana@example.com", "bo@eu.example.com", "internal"),
        ("ana@example.com", "bo@notexample.com", "external"),
        ("ana@gmail.com", "bo@gmail.com", "private_mail"),
        ("ana_example.org#ext#@tenant", "bo@example.org", ""),
        ("CORP\\ana", "bo@example.org", ""),
    ],
)
def test_without_listed_domains_the_audience_goes_by_the_users_own(user, recipient, audience):
    record = RECORDS["ecs"][1] | {"event.action": "shared", "user.name": user, "user.target.email": recipient}
    assert read(record).access.audience == audience


@pytest.mark.parametrize(("mask", "action"), [("0x12019f", "read"), ("0x4", "modify"), ("0x10000", "delete")])
def test_a_windows_mask_alone_gives_the_action(mask, action):
    record = RECORDS["4663"][1] | {f"{DATA}AccessList": None, f"{DATA}AccessMask": mask}
    assert read(nested(record), "windows").access.action == action


@pytest.mark.parametrize(
    "mapping",
    [{}, {"dynamic": False}, {"type": "keyword"}, {"type": "text"}, {"type": "keyword", "index": False}],
    ids=str,
)
def test_query_and_fields_lose_no_access_whatever_the_mapping(cluster, name, mapping):
    strings = {"dynamic_templates": [{"all": {"match_mapping_type": "string", "mapping": mapping}}]}
    kinds = [
        kind for kind in RECORDS if kind != "nextcloud"
    ]  # its `user` is a string, which ECS cannot share an index with
    records = [nested(RECORDS[kind][1]) for kind in kinds]
    put(cluster, name, [], mappings={"date_detection": False} | (strings if "type" in mapping else mapping))
    cluster.write(
        [({"index": {"_index": name, "_id": k}}, r) for k, r in zip(kinds, records, strict=True)], refresh=True
    )
    for kind, record in zip(kinds, records, strict=True):
        reader = source(RECORDS[kind][0])
        hits = cluster.search(name, {"query": reader.query, "_source": reader.fields, "size": 50})["hits"]["hits"]
        (found,) = (hit["_source"] for hit in hits if hit["_id"] == kind)
        assert reader.read(found, "", NOW) == reader.read(record, "", NOW)


def test_the_query_leaves_other_events_and_filtered_records_in_the_cluster(cluster, name):
    codes = [(4663, "a"), (4663, "b"), (4624, "a"), (5145, "a")]
    put(cluster, name, [{"event": {"code": code}, "site": site} for code, site in codes])
    for own in ("site:a", {"term": {"site": "a"}}):
        hits = cluster.search(name, {"query": source("windows", filter=own).query})["hits"]["hits"]
        assert {hit["_id"] for hit in hits} == {"0", "3"}


_ODD = [
    "",
    "-",
    "0x1",
    "1e999",
    "nan",
    "9999-12-31T23:59:59-23:59",
    "0001-01-01T00:00+23:59",
    "\\\\?\\UNC\\",
    "a\ud800",
]
_SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=12) | st.sampled_from(_ODD)
_JSON = st.recursive(
    _SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=3), inner), max_leaves=3
)


@pytest.mark.parametrize("kind", RECORDS)
def test_any_json_gets_an_answer_that_can_be_stored(kind):
    preset, record, _ = RECORDS[kind]
    reader = source(preset, extra="tags", content={"index": "documents", "key": "path"})
    keys = sorted({*reader.fields, *(field.partition(".")[0] for field in reader.fields)})

    @settings(max_examples=80)
    @given(st.dictionaries(st.sampled_from(keys), _JSON, max_size=4))
    def holds(changes):
        result = reader.read(record | changes, "", NOW)
        assert pack(result)
        assert not isinstance(result, Reading) or (result.access.user and result.access.document)

    holds()
    for key in keys:
        for odd in _ODD:
            assert pack(reader.read(record | {key: odd}, "", NOW))


def test_the_recipe_in_the_docs(tmp_path):
    page = (Path(__file__).parents[2] / "docs/sources.md").read_text("utf-8")
    record, preset, table = re.findall(r"```\w+\n(.*?)```", page.partition("## Add a preset")[2], re.DOTALL)[:3]
    (tmp_path / "vault.toml").write_text(preset)
    servers = '[cluster]\nurl = "http://127.0.0.1:9200"\n[redis]\nurl = "redis://127.0.0.1:6379/0"\n'
    (tmp_path / "docportrait.toml").write_text(servers + table)
    config = load(tmp_path / "docportrait.toml")
    reader, record = Source(config.sources[0], config.identity, config.zone), orjson.loads(record)

    access = reader.read(record, "", NOW).access
    assert (access.user, access.time, access.action) == ("ana", MILLIS, "download")
    assert (access.document, access.path) == ("D-1041", "/Legal/Lease.pdf")
    assert access.extra == (("doc.label", "confidential"),)
    assert reader.read(record | {"op": "LOGIN"}, "", NOW) == Noise("other_action")
    assert reader.read(record | {"actor": "svc-ocr"}, "", NOW) == Noise("robot")
